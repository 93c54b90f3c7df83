package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// These two networks are for a caller that must itself reach the hosts and the VIPs.
// They change its own network, so it must be in a namespace that has nothing else.

// BridgedNetwork is the name of Bridge's network in Neutron.
const BridgedNetwork = "bridged"

const bridgedPrefix = "198.19.0."

// Bridged is the lab as a subnet on a Linux bridge sees it. An amphora load balancer that is created through it serves the hosts there.
type Bridged struct {
	*Lab
	plugged int
}

func checkOwnNetwork() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("this needs a network namespace of its own, and here is %s", i.Name)
		}
	}
	return err
}

// Bridge makes the bridge and its subnet. Neutron gives out the addresses from .100.
func (l *Lab) Bridge(ctx context.Context) (*Bridged, error) {
	if err := checkOwnNetwork(); err != nil {
		return nil, err
	}
	b := &Bridged{Lab: new(*l)}
	var reply struct{ Network, Subnet struct{ ID string } }
	if err := l.API.Do(ctx, http.MethodPost, l.neutron("networks"), cloudapi.Object{"network": cloudapi.Object{"name": BridgedNetwork}}, &reply); err != nil {
		return nil, err
	}
	subnet := cloudapi.Object{
		"network_id": reply.Network.ID, "ip_version": 4, "cidr": bridgedPrefix + "0/24", "enable_dhcp": false,
		"allocation_pools": []cloudapi.Object{{"start": bridgedPrefix + "100", "end": bridgedPrefix + "253"}},
	}
	if err := l.API.Do(ctx, http.MethodPost, l.neutron("subnets"), cloudapi.Object{"subnet": subnet}, &reply); err != nil {
		return nil, err
	}
	b.facts.NetworkID, b.facts.SubnetID = reply.Network.ID, reply.Subnet.ID
	return b, errors.Join(
		Host{}.Configure("link add br0 address 02:00:00:00:00:01 up type bridge", "address add "+bridgedPrefix+"1/24 dev br0"),
		// HAProxy starts before we know its VIP.
		os.WriteFile("/proc/sys/net/ipv4/ip_nonlocal_bind", []byte("1"), 0),
	)
}

// Serve lets the hosts reach a load balancer's VIP.
func (b *Bridged) Serve(vip string) error {
	return Host{}.Configure("address replace " + vip + "/32 dev br0")
}

// NextAddress returns one that Neutron will not give out.
func (b *Bridged) NextAddress() string {
	b.plugged++
	return bridgedPrefix + strconv.Itoa(9+b.plugged)
}

// PortAddress returns that of a Neutron port.
func (b *Bridged) PortAddress(ctx context.Context, id string) (string, error) {
	var reply struct {
		Port struct {
			IPs []struct {
				Address string `json:"ip_address"`
			} `json:"fixed_ips"`
		}
	}
	if err := b.API.Do(ctx, http.MethodGet, b.neutron("ports/"+id), nil, &reply); err != nil {
		return "", err
	}
	if len(reply.Port.IPs) == 0 {
		return "", fmt.Errorf("port %s has no address", id)
	}
	return reply.Port.IPs[0].Address, nil
}

// Plug returns a new host on the bridge, which lasts until ctx ends. Its default route leads nowhere.
func (b *Bridged) Plug(ctx context.Context, ip string) (Host, error) {
	h, err := NewHost(ctx, ip)
	if err != nil {
		return Host{}, err
	}
	if err := (Host{}).Configure("link add h" + unique() + " up master br0 type veth peer name eth0 netns " + h.namespace); err != nil {
		return Host{}, err
	}
	return h, h.Configure("link set eth0 up", "address add "+ip+"/24 dev eth0", "route add default via "+bridgedPrefix+"1")
}

// Enter makes the caller a host on the routed subnet.
func (l *Lab) Enter(ctx context.Context) (*Routed, error) {
	if err := checkOwnNetwork(); err != nil {
		return nil, err
	}
	r, err := l.Route(ctx, 1)
	if err != nil {
		return nil, err
	}
	if err := r.Hosts[0].Configure("link set eth0 netns " + strconv.Itoa(os.Getpid())); err != nil {
		return nil, err
	}
	return r, Host{}.Configure("link set eth0 up", "address add "+r.Hosts[0].IP+"/24 dev eth0")
}

// Plug returns one more host, whose default route leads to a router with no gateway.
func (r *Routed) Plug(ctx context.Context) (Host, error) {
	more, err := r.Route(ctx, 1)
	if err != nil {
		return Host{}, err
	}
	h := more.Hosts[0]
	return h, h.Configure("route add default via " + h.IP[:strings.LastIndex(h.IP, ".")] + ".1")
}
