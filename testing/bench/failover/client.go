package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/lbhealth/lbhealth/testing/traffic"
)

// longLived is a stand-in for a kubelet's traffic: client-go, with a lease and a watch on one HTTP/2 connection.
type longLived struct {
	pings             pings
	http              *http.Client
	client            kubernetes.Interface
	renewals, changes traffic.Pulse
}

// connectTo reconnects until the load balancer picks the machine, which is the worst case.
func connectTo(ctx context.Context, l *balancer, m *machine, token string, p pings) (*longLived, error) {
	for range 50 {
		config := m.Config()
		config.Host, config.BearerToken = "https://"+l.Address(), token
		config.Dial = new(net.Dialer).DialContext // keeps client-go from sharing the transport
		c := &longLived{pings: p}
		var err error
		if c.http, err = p.httpClient(config); err != nil {
			return nil, err
		}
		if c.client, err = kubernetes.NewForConfigAndClient(config, c.http); err != nil {
			return nil, err
		}
		if c.server(ctx) == m.Address {
			return c, nil
		}
		c.closeIdle()
	}
	return nil, errors.New("no connection reached " + m.name)
}

// server returns the address that the API server advertises, or nothing if it does not answer.
func (c *longLived) server(ctx context.Context) string {
	var versions metav1.APIVersions
	err := c.client.CoreV1().RESTClient().Get().AbsPath("/api").SetHeader("Accept", "application/json").Timeout(requestTimeout).Do(ctx).Into(&versions)
	if err != nil || len(versions.ServerAddressByClientCIDRs) == 0 {
		return ""
	}
	return versions.ServerAddressByClientCIDRs[0].ServerAddress
}

// run keeps the lease and the watch until ctx ends.
func (c *longLived) run(ctx context.Context) {
	defer c.closeIdle()
	var running sync.WaitGroup
	defer running.Wait()
	holder := newLeaseHolder(c.client.CoordinationV1().Leases(objectNamespace), c.closeIdle)
	running.Go(func() { holder.run(ctx, func() { c.renewals.Beat(time.Now()) }) })
	c.watch(ctx)
}

// watch uses an informer, so that a broken watch is resumed with client-go's own back-off.
func (c *longLived) watch(ctx context.Context) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "configmaps", objectNamespace, fields.OneTermEqualSelector("metadata.name", objectName)),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			// A server without etcd still answers a list from its cache, with no news.
			if before.(*corev1.ConfigMap).ResourceVersion != after.(*corev1.ConfigMap).ResourceVersion {
				c.changes.Beat(time.Now())
			}
		}},
	})
	informer.RunWithContext(ctx)
}

// workedSince says whether both the lease and the watch have succeeded after t.
func (c *longLived) workedSince(t time.Time) bool {
	return c.renewals.BeatSince(t) && c.changes.BeatSince(t)
}

func (c *longLived) gaps(end time.Time) gaps {
	return gaps{Pings: c.pings, Lease: seconds(c.renewals.LongestGap(end)), Watch: seconds(c.changes.LongestGap(end))}
}

func (c *longLived) closeIdle() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }
