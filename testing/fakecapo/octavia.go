// Package fakecapo is a stand-in for the controller of Cluster API Provider
// OpenStack (CAPO). It is not CAPO and shares no code with it: it imitates what
// CAPO 0.10 to 0.15 does to the monitors of a load balancer that already exists.
// It makes no load balancer, listener, pool or member, and runs no webhook.
package fakecapo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// defaults are spelt out, so that a mistake in the product's copy cannot hide.
var defaults = lb.Timing{Delay: 10, Timeout: 5, MaxRetries: 5, MaxRetriesDown: 3}

// Reconciler is the half of the stand-in that talks to Octavia. It needs no
// Kubernetes, and runs over whatever transport API was given.
type Reconciler struct {
	API *cloudapi.Client
	// Name is the load balancer's. Like CAPO, the reconciler finds everything by name.
	Name string
	// Ports are the API port and then the additional ones.
	Ports []int

	writes atomic.Int64
}

// Writes counts the changes asked of Octavia so far, granted or not.
func (r *Reconciler) Writes() int { return int(r.writes.Load()) }

// Reconcile makes one pass. It fills every missing monitor with a TCP one, and
// leaves any monitor of the right name its type, path and admin state.
//
// block is the spec's monitor block, in which zero stands for the default. With
// one, even an empty one, the pass reverts every port's timings to it, as CAPO
// does from 0.13. With nil it only creates, as earlier releases do.
//
// As in CAPO, any error ends the pass, a 409 too.
func (r *Reconciler) Reconcile(ctx context.Context, block *lb.Timing) error {
	balancer, err := mustFind(ctx, r.API, "loadbalancers", r.Name)
	if err != nil {
		return err
	}
	if balancer.Provisioning != "ACTIVE" {
		if err := r.API.Settle(ctx, balancer.ID); err != nil {
			return err
		}
	}
	for _, port := range r.Ports {
		if err := r.reconcilePort(ctx, balancer.ID, fmt.Sprintf("%s-%d", r.Name, port), block); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) reconcilePort(ctx context.Context, balancerID, name string, block *lb.Timing) error {
	var list struct{ HealthMonitors []cloudapi.Monitor }
	if err := r.API.Do(ctx, http.MethodGet, "healthmonitors?name="+url.QueryEscape(name), nil, &list); err != nil {
		return err
	}
	want := fields(defaults)
	if block != nil {
		for field, value := range fields(*block) {
			if value != 0 {
				want[field] = value
			}
		}
	}
	if len(list.HealthMonitors) == 0 {
		pool, err := mustFind(ctx, r.API, "pools", name)
		if err != nil {
			return err
		}
		want["name"], want["pool_id"], want["type"] = name, pool.ID, "TCP"
		err = r.write(ctx, balancerID, http.MethodPost, "healthmonitors", want)
		if cloudapi.Status(err) == http.StatusNotImplemented {
			return nil
		}
		return err
	}
	// CAPO sends only the numbers that differ, which old OVN providers take badly.
	m := list.HealthMonitors[0]
	for field, value := range fields(lb.Timing{Delay: m.Delay, Timeout: m.Timeout, MaxRetries: m.MaxRetries, MaxRetriesDown: m.MaxRetriesDown}) {
		if want[field] == value {
			delete(want, field)
		}
	}
	if block == nil || len(want) == 0 {
		return nil
	}
	return r.write(ctx, balancerID, http.MethodPut, "healthmonitors/"+m.ID, want)
}

func fields(t lb.Timing) cloudapi.Object {
	return cloudapi.Object{"delay": t.Delay, "timeout": t.Timeout, "max_retries": t.MaxRetries, "max_retries_down": t.MaxRetriesDown}
}

func (r *Reconciler) write(ctx context.Context, balancerID, method, path string, monitor cloudapi.Object) error {
	r.writes.Add(1)
	if err := r.API.Do(ctx, method, path, cloudapi.Object{"healthmonitor": monitor}, nil); err != nil {
		return err
	}
	return r.API.Settle(ctx, balancerID)
}

// mustFind returns the first of a collection with this name. CAPO would create a missing one.
func mustFind(ctx context.Context, api *cloudapi.Client, collection, name string) (cloudapi.Resource, error) {
	var list struct{ LoadBalancers, Pools []cloudapi.Resource }
	if err := api.Do(ctx, http.MethodGet, collection+"?name="+url.QueryEscape(name), nil, &list); err != nil {
		return cloudapi.Resource{}, err
	}
	if found := append(list.LoadBalancers, list.Pools...); len(found) > 0 {
		return found[0], nil
	}
	return cloudapi.Resource{}, fmt.Errorf("none of the %s is named %s", collection, name)
}
