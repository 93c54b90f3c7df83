package cloudapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// Resource holds the fields that every Octavia object has.
type Resource struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Provisioning string   `json:"provisioning_status"`
	Operating    string   `json:"operating_status"`
	AdminStateUp bool     `json:"admin_state_up"`
	Tags         []string `json:"tags"`
	UpdatedAt    string   `json:"updated_at"`
}

// LoadBalancer is an Octavia load balancer.
type LoadBalancer struct {
	Resource
	Provider  string `json:"provider"`
	ProjectID string `json:"project_id"`
	VIP       string `json:"vip_address"`
}

// Listener is an Octavia listener.
type Listener struct {
	Resource
	Port                 int    `json:"protocol_port"`
	PoolID               string `json:"default_pool_id"`
	TimeoutMemberConnect int    `json:"timeout_member_connect"`
	TimeoutClientData    int    `json:"timeout_client_data"`
	TimeoutMemberData    int    `json:"timeout_member_data"`
}

// Pool is an Octavia pool.
type Pool struct {
	Resource
	Algorithm string `json:"lb_algorithm"`
	MonitorID string `json:"healthmonitor_id"`
}

// Member is a member of a pool.
type Member struct {
	Resource
	Address string `json:"address"`
	Port    int    `json:"protocol_port"`
	Backup  bool   `json:"backup"`
}

// Monitor is a health monitor.
type Monitor struct {
	Resource
	Type           string `json:"type"`
	Path           string `json:"url_path"`
	Method         string `json:"http_method"`
	ExpectedCodes  string `json:"expected_codes"`
	Delay          int    `json:"delay"`
	Timeout        int    `json:"timeout"`
	MaxRetries     int    `json:"max_retries"`
	MaxRetriesDown int    `json:"max_retries_down"`
}

// String writes the probe and delay/timeout/down/up, as in "HTTPS /readyz 5/4/2/2".
func (m *Monitor) String() string {
	if m == nil {
		return "no monitor"
	}
	return fmt.Sprintf("%s %d/%d/%d/%d", strings.TrimSpace(m.Type+" "+m.Path), m.Delay, m.Timeout, m.MaxRetriesDown, m.MaxRetries)
}

// LoadBalancer reads a load balancer.
func (c *Client) LoadBalancer(ctx context.Context, id string) (LoadBalancer, error) {
	var reply struct{ LoadBalancer LoadBalancer }
	err := c.Do(ctx, http.MethodGet, "loadbalancers/"+id, nil, &reply)
	return reply.LoadBalancer, err
}

// Listeners lists a load balancer's listeners.
func (c *Client) Listeners(ctx context.Context, loadBalancerID string) ([]Listener, error) {
	var reply struct{ Listeners []Listener }
	err := c.Do(ctx, http.MethodGet, "listeners?loadbalancer_id="+loadBalancerID, nil, &reply)
	return reply.Listeners, err
}

// Pool reads a pool.
func (c *Client) Pool(ctx context.Context, id string) (Pool, error) {
	var reply struct{ Pool Pool }
	err := c.Do(ctx, http.MethodGet, "pools/"+id, nil, &reply)
	return reply.Pool, err
}

// Members lists a pool's members.
func (c *Client) Members(ctx context.Context, poolID string) ([]Member, error) {
	var reply struct{ Members []Member }
	err := c.Do(ctx, http.MethodGet, "pools/"+poolID+"/members", nil, &reply)
	return reply.Members, err
}

// Monitor returns a pool's monitor, or nil if it has none.
func (c *Client) Monitor(ctx context.Context, poolID string) (*Monitor, error) {
	var reply struct{ HealthMonitors []*Monitor }
	list := func() error { return c.Do(ctx, http.MethodGet, "healthmonitors?pool_id="+poolID, nil, &reply) }
	err := list()
	if Status(err) == http.StatusInternalServerError {
		err = list() // Octavia fails a list if the monitor is deleted between two of its queries
	}
	if err != nil || len(reply.HealthMonitors) == 0 {
		return nil, err
	}
	return reply.HealthMonitors[0], nil
}

// Settle waits until no change to the load balancer is pending.
func (c *Client) Settle(ctx context.Context, id string) error {
	return Poll(ctx, "load balancer "+id+" to settle", func() (bool, error) {
		balancer, err := c.LoadBalancer(ctx, id)
		if err == nil && balancer.Provisioning == "ERROR" {
			err = errors.New("it is in ERROR")
		}
		return balancer.Provisioning == "ACTIVE", err
	})
}

// Change is Do for a write to part of a load balancer: it waits its turn, and then for the change to end.
func (c *Client) Change(ctx context.Context, loadBalancerID, method, path string, body, into any) error {
	err := Poll(ctx, "a turn to write", func() (bool, error) {
		err := c.Do(ctx, method, path, body, into)
		if Status(err) == http.StatusConflict && strings.Contains(err.Error(), "immutable") {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return c.Settle(ctx, loadBalancerID)
}

// Poll asks until done says yes or fails, ctx ends, or three minutes pass. It
// slows down as it goes, since each request costs a real Octavia tens of milliseconds of CPU.
func Poll(ctx context.Context, what string, done func() (bool, error)) error {
	return wait.Pace{Pause: 200 * time.Millisecond, SlowingTo: 1500 * time.Millisecond, Limit: 3 * time.Minute}.Until(ctx, what, done)
}
