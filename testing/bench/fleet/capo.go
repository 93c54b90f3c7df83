package main

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/lbhealth/lbhealth/testing/fakecapo"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// startCAPO has the stand-in carry each change of a spec to Octavia. It shares
// one watch among the clusters, where fakecapo.Manager would hold two for each.
func (w *world) startCAPO(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
	}
	byName := map[string]*cluster{}
	for _, c := range w.clusters {
		byName[c.objects.Namespace+"/"+c.objects.ObjectName(kube.OpenStackCluster)] = c
	}
	resource := generation.Resource(kube.OpenStackCluster)
	informer := dynamicinformer.NewFilteredDynamicInformer(w.management.Dynamic, resource, "", 0, nil, nil).Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		u := obj.(*unstructured.Unstructured)
		c := byName[u.GetNamespace()+"/"+u.GetName()]
		running.Go(func() {
			// A pass fails when it meets one of lbhealth's changes.
			for c.reconcile(ctx) != nil {
				if wait.Sleep(ctx, time.Second) != nil {
					return
				}
			}
		})
	}})
	if err != nil {
		return stop, err
	}
	running.Go(func() { informer.RunWithContext(ctx) })
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return stop, ctx.Err()
}

func (c *cluster) reconcile(ctx context.Context) error {
	timing, err := c.objects.Timing(ctx)
	if err != nil {
		return err
	}
	r := fakecapo.Reconciler{API: c.project.capo, Name: c.balancer.Name, Ports: []int{c.balancer.Port}}
	return r.Reconcile(ctx, &timing)
}
