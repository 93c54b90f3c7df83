package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// longLived is a client-go client with its defaults: one HTTP/2 connection, pings and retries.
type longLived struct {
	http   *http.Client
	client kubernetes.Interface
	failed atomic.Int64
}

// connectTo reconnects until the load balancer picks the machine, which is the worst case.
func connectTo(ctx context.Context, l *balancer, m *machine, token string) (*longLived, error) {
	for range 50 {
		config := m.Config()
		config.Host, config.BearerToken = "https://"+l.Address(), token
		config.Dial = new(net.Dialer).DialContext // keeps client-go from sharing the transport
		c := &longLived{}
		var err error
		if c.http, err = rest.HTTPClientFor(config); err != nil {
			return nil, err
		}
		if c.client, err = kubernetes.NewForConfigAndClient(config, c.http); err != nil {
			return nil, err
		}
		if c.server(ctx) == m.Address {
			return c, nil
		}
		c.close()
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

// run makes a request every second until ctx ends, and waits for those in flight.
func (c *longLived) run(ctx context.Context) {
	defer c.close()
	var running sync.WaitGroup
	defer running.Wait()
	for sleep(ctx, time.Second) == nil {
		running.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
			defer cancel()
			if _, err := c.client.CoreV1().ConfigMaps(objectNamespace).Get(ctx, objectName, metav1.GetOptions{}); err != nil {
				c.failed.Add(1)
			}
		})
	}
}

func (c *longLived) close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }
