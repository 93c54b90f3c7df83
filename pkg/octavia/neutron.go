package octavia

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// portsInRequest keeps the URL short, and the reply to one page.
	portsInRequest = 50
	// Nothing depends on Neutron, so it gets little time.
	neutronTimeout = 5 * time.Second
)

// FloatingIPs asks Neutron for the floating IPs of load balancers, and returns them by the id of each that has any.
func (c *Client) FloatingIPs(ctx context.Context, balancers []lb.LoadBalancer) (map[string][]string, error) {
	s, err := c.login(ctx, nil)
	if err != nil {
		return nil, err
	}
	found := map[string][]string{}
	withPort := slices.DeleteFunc(slices.Clone(balancers), func(l lb.LoadBalancer) bool { return l.VIPPortID == "" })
	for some := range slices.Chunk(withPort, portsInRequest) {
		if err := c.floatingIPs(ctx, s, some, found); err != nil {
			return nil, fmt.Errorf("list floating IPs: %w", c.classify(err))
		}
	}
	return found, nil
}

func (c *Client) floatingIPs(ctx context.Context, s *session, balancers []lb.LoadBalancer, found map[string][]string) error {
	ctx, cancel := context.WithTimeout(ctx, neutronTimeout)
	defer cancel()
	if s.noNetwork != nil {
		return s.noNetwork
	}
	query := url.Values{}
	for _, l := range balancers {
		query.Add("port_id", l.VIPPortID)
	}
	var reply struct {
		FloatingIPs []struct {
			PortID  string     `json:"port_id"`
			Address netip.Addr `json:"floating_ip_address"`
		}
	}
	_, err := s.provider.Request(ctx, http.MethodGet, s.network+"v2.0/floatingips?"+query.Encode(), &gophercloud.RequestOpts{ //nolint:bodyclose // gophercloud closes it
		JSONResponse: &reply, OkCodes: []int{http.StatusOK},
	})
	for _, ip := range reply.FloatingIPs {
		if i := slices.IndexFunc(balancers, func(l lb.LoadBalancer) bool { return l.VIPPortID == ip.PortID }); i >= 0 && ip.Address.IsValid() {
			id := balancers[i].ID
			found[id] = append(found[id], ip.Address.String())
			slices.Sort(found[id])
			found[id] = found[id][:min(len(found[id]), maxAddresses)]
		}
	}
	return err
}
