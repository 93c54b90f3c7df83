package octavia

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	defaultPort = 6443
	// No control plane comes near these; they bound what a hostile cloud can cost.
	maxMembers   = 100
	maxListeners = 50
)

// LoadBalancer reads one load balancer by id.
func (c *Client) LoadBalancer(ctx context.Context, p lb.Priority, id string) (lb.LoadBalancer, error) {
	var reply struct{ LoadBalancer wireLoadBalancer }
	err := c.get(ctx, p, &reply, "loadbalancers", id)
	switch {
	case err != nil:
	case reply.LoadBalancer.ID != id:
		err = failure(nil, "the reply is about something else")
	case reply.LoadBalancer.Provisioning == "DELETED":
		err = failure(lb.ErrNotFound, "it has been deleted")
	}
	if err != nil {
		return lb.LoadBalancer{}, fmt.Errorf("read load balancer %.64s: %w", lb.Printable(id), err)
	}
	return reply.LoadBalancer.value(), nil
}

// LoadBalancers lists a project's load balancers, or with no project all that the credentials can see.
func (c *Client) LoadBalancers(ctx context.Context, p lb.Priority, projectID string) ([]lb.LoadBalancer, error) {
	filter := url.Values{}
	if projectID != "" {
		filter.Set("project_id", projectID)
	}
	return c.listLoadBalancers(ctx, p, filter)
}

// Tagged returns the ids of the load balancers that have any of these tags.
func (c *Client) Tagged(ctx context.Context, tags []string) (map[string]bool, error) {
	items, err := list[wireLoadBalancer](ctx, c, lb.Routine, nil, "loadbalancers")
	if err != nil {
		return nil, fmt.Errorf("list load balancers: %w", err)
	}
	ids := map[string]bool{}
	for _, item := range items {
		if slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(item.Tags, tag) }) {
			ids[item.ID] = true
		}
	}
	return ids, nil
}

func (c *Client) listLoadBalancers(ctx context.Context, p lb.Priority, filter url.Values) ([]lb.LoadBalancer, error) {
	items, err := list[wireLoadBalancer](ctx, c, p, filter, "loadbalancers")
	if err != nil {
		return nil, fmt.Errorf("list load balancers: %w", err)
	}
	all := make([]lb.LoadBalancer, len(items))
	for i, item := range items {
		all[i] = item.value()
	}
	return all, nil
}

// Find returns the one load balancer with this id or name.
func (c *Client) Find(ctx context.Context, idOrName string) (lb.LoadBalancer, error) {
	found, err := c.LoadBalancer(ctx, lb.Routine, idOrName)
	if !errors.Is(err, lb.ErrNotFound) && !errors.Is(err, lb.ErrRefused) {
		return found, err
	}
	named, err := c.listLoadBalancers(ctx, lb.Routine, url.Values{"name": {idOrName}})
	if err != nil {
		return lb.LoadBalancer{}, err
	}
	// The filter ignores case.
	named = slices.DeleteFunc(named, func(l lb.LoadBalancer) bool { return l.Name != idOrName })
	switch len(named) {
	case 0:
		return lb.LoadBalancer{}, failure(lb.ErrNotFound, "no load balancer has the id or name %q", idOrName)
	case 1:
		return named[0], nil
	}
	ids := make([]string, len(named))
	for i, l := range named {
		ids[i] = l.ID
	}
	return lb.LoadBalancer{}, failure(lb.ErrRefused, "%d load balancers are named %q; give one of the ids %s", len(named), idOrName, strings.Join(ids, ", "))
}

// Observe reads all that a decision needs about the API port. It walks ids,
// since names can collide. Port 0 means 6443, or the only listener.
func (c *Client) Observe(ctx context.Context, p lb.Priority, id string, port int) (lb.Snapshot, error) {
	s := lb.Snapshot{Began: time.Now()}
	var err error
	if s.LoadBalancer, err = c.LoadBalancer(ctx, p, id); err != nil {
		return s, err
	}
	session, err := c.login(ctx, nil)
	if err != nil {
		return s, err
	}
	listeners, err := list[wireListener](ctx, c, p, url.Values{"loadbalancer_id": {id}}, "listeners")
	if err != nil {
		return s, fmt.Errorf("list listeners: %w", err)
	}
	// A cloud with allow_filtering off ignores every filter, and says nothing of it.
	listeners = slices.DeleteFunc(listeners, func(l wireListener) bool { return !slices.Contains(l.LoadBalancers, reference{id}) })
	api, err := apiListener(listeners, port)
	if err != nil {
		return s, err
	}
	s.APIMinor, s.Port, s.ConnectTimeout = session.apiMinor, api.Port, time.Duration(api.ConnectMillis)*time.Millisecond
	s.Region, s.ListenerID, s.ListenerDisabled = c.creds.Region, api.ID, !api.Enabled
	s.AllowedCIDRs, s.ListenerRevision = api.AllowedCIDRs, api.UpdatedAt
	s.ListenerProtocol, s.ListenerInError = api.Protocol, api.Provisioning == lb.Failed
	s.Idle = lb.IdleTimeouts{Client: time.Duration(api.ClientMillis) * time.Millisecond, Member: time.Duration(api.MemberMillis) * time.Millisecond}
	for _, other := range listeners {
		s.OthersPending = s.OthersPending || other.Provisioning.Pending()
		if other.ID != api.ID {
			s.OthersRevision = max(s.OthersRevision, other.UpdatedAt)
		}
		if other.ID == api.ID || other.PoolID == "" || other.Name != fmt.Sprintf("%s-%d", s.Name, other.Port) {
			continue
		}
		monitor, err := c.monitor(ctx, p, other.PoolID)
		if err != nil {
			return s, err
		}
		if monitor != nil {
			s.OtherTimings, s.OtherPorts = append(s.OtherTimings, monitor.Timing), append(s.OtherPorts, other.Port)
			s.OthersPending = s.OthersPending || monitor.Provisioning.Pending()
		}
		members, err := c.Members(ctx, p, other.PoolID)
		if err != nil {
			return s, err
		}
		s.OtherPools = append(s.OtherPools, lb.Pool{ID: other.PoolID, Name: other.Name, Members: members})
	}
	s.Pool, err = c.pool(ctx, p, id, api.PoolID)
	s.At = time.Now()
	return s, err
}

func apiListener(listeners []wireListener, port int) (wireListener, error) {
	if len(listeners) > maxListeners {
		return wireListener{}, failure(nil, "the load balancer has more than %d listeners", maxListeners)
	}
	// A UDP listener may share the port's number.
	listeners = slices.DeleteFunc(slices.Clone(listeners), func(l wireListener) bool { return l.Protocol == "UDP" || l.Protocol == "SCTP" })
	switch {
	case port == 0 && len(listeners) == 1:
		port = listeners[0].Port
	case port == 0:
		port = defaultPort
	}
	var ports []int
	for _, l := range listeners {
		switch {
		case l.Port != port:
			ports = append(ports, l.Port)
		case l.PoolID == "":
			return l, failure(lb.ErrNotFound, "the listener on port %d has no pool", port)
		default:
			return l, nil
		}
	}
	if len(ports) == 0 {
		return wireListener{}, failure(lb.ErrNotFound, "the load balancer has no listener")
	}
	slices.Sort(ports)
	return wireListener{}, failure(lb.ErrNotFound, "the load balancer has no listener on port %d, only on %v; with --os-cloud, choose one with --port", port, ports)
}

// pool reads the monitor before the tags. Another instance records the original
// settings before it changes them, so this order cannot mistake its work for them.
func (c *Client) pool(ctx context.Context, p lb.Priority, loadBalancerID, id string) (lb.Pool, error) {
	monitor, err := c.monitor(ctx, p, id)
	if err != nil {
		return lb.Pool{}, err
	}
	members, scouts, err := c.membersAndScouts(ctx, p, id)
	if err != nil {
		return lb.Pool{}, err
	}
	var reply struct{ Pool wirePool }
	if err := c.get(ctx, p, &reply, "pools", id); err != nil {
		return lb.Pool{}, fmt.Errorf("read the pool: %w", err)
	}
	w := reply.Pool
	if w.ID != id || !slices.Contains(w.LoadBalancers, reference{loadBalancerID}) {
		return lb.Pool{}, failure(nil, "read the pool: the reply is about something else")
	}
	pool := lb.Pool{
		ID: id, Name: w.Name, Algorithm: w.Algorithm, Persistent: w.Persistence != nil, Provisioning: w.Provisioning, Tags: w.Tags,
		Monitor: monitor, Members: members, Scouts: scouts,
	}
	if monitorID(monitor) != w.MonitorID { // it changed between our reads
		pool.Provisioning = "PENDING_UPDATE"
	}
	return pool, nil
}

func monitorID(m *lb.Monitor) string {
	if m == nil {
		return ""
	}
	return m.ID
}

func (c *Client) monitor(ctx context.Context, p lb.Priority, poolID string) (*lb.Monitor, error) {
	monitors, err := list[wireMonitor](ctx, c, p, url.Values{"pool_id": {poolID}}, "healthmonitors")
	if err != nil {
		return nil, fmt.Errorf("read the monitor: %w", err)
	}
	for _, m := range monitors {
		if m.watches(poolID) {
			return m.value(), nil
		}
	}
	return nil, nil
}

// Members reads a pool's members, which its scouts are not.
func (c *Client) Members(ctx context.Context, p lb.Priority, poolID string) ([]lb.Member, error) {
	members, _, err := c.membersAndScouts(ctx, p, poolID)
	return members, err
}

func (c *Client) membersAndScouts(ctx context.Context, p lb.Priority, poolID string) (members, scouts []lb.Member, err error) {
	items, err := list[wireMember](ctx, c, p, nil, "pools", poolID, "members")
	members = make([]lb.Member, 0, min(len(items), maxMembers))
	for _, item := range items {
		if m := item.value(); m.IsScout() {
			scouts = append(scouts, m)
		} else {
			members = append(members, m)
		}
	}
	if max(len(members), len(scouts)) > maxMembers {
		err = failure(nil, "the pool has more than %d", maxMembers)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("list members: %w", err)
	}
	return members, scouts, nil
}

// Refresh brings a snapshot's statuses up to date with one request. It reports
// false if more than statuses may have changed, which takes an Observe to see.
func (c *Client) Refresh(ctx context.Context, p lb.Priority, s lb.Snapshot) (lb.Snapshot, bool, error) {
	var reply struct {
		Statuses struct{ LoadBalancer wireTree }
	}
	if err := c.get(ctx, p, &reply, "loadbalancers", s.ID, "status"); err != nil {
		return s, false, fmt.Errorf("read the status tree: %w", err)
	}
	tree := reply.Statuses.LoadBalancer
	for _, listener := range tree.Listeners {
		for _, pool := range listener.Pools {
			if pool.ID != s.Pool.ID {
				continue
			}
			was := s.Pool.Monitor
			sameMonitor := was != nil && pool.Monitor != nil && pool.Monitor.ID == was.ID && pool.Monitor.Provisioning == was.Provisioning
			members, sameMembers := withStatuses(s.Pool.Members, pool.Members)
			scouts, sameScouts := withStatuses(s.Pool.Scouts, pool.Members)
			sameEntries := sameMembers && sameScouts && len(pool.Members) == len(members)+len(scouts)
			if tree.Provisioning != s.Provisioning || !sameMonitor && (was != nil || pool.Monitor != nil) || !sameEntries {
				return s, false, nil
			}
			s.At, s.Health, s.Pool.Members, s.Pool.Scouts = time.Now(), tree.Health, members, scouts
			return s, true, nil
		}
	}
	return s, false, nil
}

// withStatuses returns the members with the tree's statuses, and reports whether it has them all.
func withStatuses(members []lb.Member, tree []object) ([]lb.Member, bool) {
	members = slices.Clone(members)
	for i, m := range members {
		j := slices.IndexFunc(tree, func(o object) bool { return o.ID == m.ID })
		if j < 0 {
			return nil, false
		}
		members[i].Health, members[i].Provisioning = tree[j].Health, tree[j].Provisioning
	}
	return members, true
}
