package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/traffic"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	tickEvery, pollEvery = 250 * time.Millisecond, time.Second
	requestRate          = 5
)

// observe runs a fault on the victim, and measures until every client works again. The witness is a server that stays.
func (c *cluster) observe(ctx context.Context, victim, witness *kubeadm.Machine, fault func(*outcome) error) (outcome, error) {
	client, err := direct(witness)
	if err != nil {
		return outcome{}, err
	}
	watcher, err := c.connectTo(ctx, victim)
	if err != nil {
		return outcome{}, err
	}
	var nodes []*node
	for _, worker := range c.workers() {
		nodes = append(nodes, &node{name: worker.Name})
	}
	var changes traffic.Pulse
	var running sync.WaitGroup
	observing, stop := context.WithCancel(ctx)
	defer running.Wait()
	defer stop()
	running.Go(func() { tick(observing, client) })
	running.Go(func() { watchTicker(observing, watcher, &changes) })
	for _, n := range nodes {
		running.Go(func() { n.follow(observing, client) })
	}
	if err := awaitClients(ctx, nodes, &changes, time.Time{}); err != nil {
		return outcome{}, err
	}

	start, usage := time.Now(), c.agentsUsage(ctx)
	stream := traffic.Start(observing, traffic.Options{Address: c.endpoint, Path: "/api/v1/namespaces/default/configmaps/" + ticker, Token: c.token, Rate: requestRate})
	defer stream.Stop()
	o := outcome{Workers: len(nodes), AgentsRan: len(usage) > 0}
	if err := fault(&o); err != nil {
		return outcome{}, err
	}
	if err := awaitClients(ctx, nodes, &changes, time.Now()); err != nil {
		return outcome{}, err
	}
	end := time.Now()
	o.WatchGap, o.Resets = changes.LongestGap(end).Seconds(), countReset(c.agentResets(start))
	for _, n := range nodes {
		o.LeaseGap = max(o.LeaseGap, n.renewals.LongestGap(time.Time{}).Seconds())
		if n.wentNotReady.Load() {
			o.NotReady++
		}
	}
	o.AgentMiB, o.AgentMillicores = c.agentsUsage(ctx).since(usage)
	requests := stream.Stop()
	o.Sent, o.Failures = len(requests), requests.Failures()
	return o, nil
}

func awaitClients(ctx context.Context, nodes []*node, changes *traffic.Pulse, since time.Time) error {
	return await(ctx, "the clients to work", func() error {
		for _, n := range nodes {
			if !n.renewals.BeatSince(since) || !n.ready.Load() {
				return fmt.Errorf("%s has not renewed its lease, or is not ready", n.name)
			}
		}
		if !changes.BeatSince(since) {
			return errors.New("the watch has seen no change")
		}
		return nil
	})
}

// node is a worker, as the witness shows it.
type node struct {
	name string
	// renewals beats at the times in the lease, so a late look changes no gap.
	renewals            traffic.Pulse
	ready, wentNotReady atomic.Bool
}

func (n *node) follow(ctx context.Context, client kubernetes.Interface) {
	var readySince metav1.Time
	for pause := time.Duration(0); wait.Sleep(ctx, pause) == nil; pause = pollEvery {
		if lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, n.name, metav1.GetOptions{}); err == nil {
			n.renewals.Beat(lease.Spec.RenewTime.Time)
		}
		object, err := client.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		// The time of the transition also shows a spell that fell between two looks.
		condition := readyCondition(object)
		if !readySince.IsZero() && !readySince.Equal(&condition.LastTransitionTime) {
			n.wentNotReady.Store(true)
		}
		readySince = condition.LastTransitionTime
		n.ready.Store(condition.Status == corev1.ConditionTrue)
	}
}

func tick(ctx context.Context, client kubernetes.Interface) {
	for wait.Sleep(ctx, tickEvery) == nil {
		change := fmt.Appendf(nil, `{"data": {"now": "%d"}}`, time.Now().UnixNano())
		_, _ = client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Patch(ctx, ticker, types.MergePatchType, change, metav1.PatchOptions{}) // a failure shows as a gap
	}
}

// watchTicker uses an informer, so that a broken watch is resumed with client-go's own back-off.
func watchTicker(ctx context.Context, client kubernetes.Interface, changes *traffic.Pulse) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "configmaps", metav1.NamespaceDefault, fields.OneTermEqualSelector("metadata.name", ticker)),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			// A server without etcd still answers a list from its cache, with no news.
			if before.(*corev1.ConfigMap).ResourceVersion != after.(*corev1.ConfigMap).ResourceVersion {
				changes.Beat(time.Now())
			}
		}},
	})
	informer.RunWithContext(ctx)
	closeIdle(client)
}

func closeIdle(client kubernetes.Interface) {
	utilnet.CloseIdleConnectionsFor(client.CoreV1().RESTClient().(*rest.RESTClient).Client.Transport)
}

// connectTo returns a client whose connection the load balancer has passed to the machine.
func (c *cluster) connectTo(ctx context.Context, m *kubeadm.Machine) (kubernetes.Interface, error) {
	config, err := m.Config()
	if err != nil {
		return nil, err
	}
	config.Host, config.Dial = "https://"+c.endpoint, new(net.Dialer).DialContext // the latter keeps client-go from sharing the transport
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client, await(ctx, "a connection to "+m.Name, func() error {
		var versions metav1.APIVersions
		err := client.CoreV1().RESTClient().Get().AbsPath("/api").SetHeader("Accept", "application/json").Timeout(requestTimeout).Do(ctx).Into(&versions)
		if err == nil && versions.ServerAddressByClientCIDRs[0].ServerAddress != m.Server() {
			err = errElsewhere
		}
		if err != nil {
			closeIdle(client)
		}
		return err
	})
}
