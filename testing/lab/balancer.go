package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// Spec describes a load balancer as CAPO would make it.
type Spec struct {
	// Cluster is NAMESPACE/NAME; a unique one by default.
	Cluster string
	// Provider is "amphora" by default, or "ovn".
	Provider string
	// Port is a free one by default. Each load balancer has its own VIP, so any port will do.
	Port            int
	AdditionalPorts []int
	// Members are ADDRESS:PORT, from 127.0.0.2 to 127.0.0.99 on OVN. The caller runs them.
	Members []string
	// Machines end the members' names; NAME-control-plane-N by default.
	Machines []string
	// MemberSubnet gives the members a subnet_id, without which OVN cannot update them.
	MemberSubnet bool
	// Monitor overrides fields of CAPO's default monitor, under Octavia's names.
	Monitor cloudapi.Object
	Tags    []string
}

// LoadBalancer is a load balancer in the lab.
type LoadBalancer struct {
	ID, Name, VIP string
	// Port and PoolID are those of the API port.
	Port   int
	PoolID string
	// PoolIDs has the pool of every port.
	PoolIDs map[int]string
	// MemberIDs are those of the API port, in the order of Spec.Members.
	MemberIDs []string

	lab  *Lab
	spec Spec
}

// Address returns the API endpoint, as HOST:PORT.
func (b *LoadBalancer) Address() string { return net.JoinHostPort(b.VIP, strconv.Itoa(b.Port)) }

// MustCreate is Create for a test, whose end deletes the load balancer.
func (l *Lab) MustCreate(t testing.TB, spec Spec) *LoadBalancer {
	t.Helper()
	b, err := l.Create(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Delete(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return b
}

// Create makes a load balancer and waits until it is ACTIVE. Its members'
// statuses follow with the next heartbeat; see WaitForMembers.
func (l *Lab) Create(ctx context.Context, spec Spec) (*LoadBalancer, error) {
	namespace, cluster, _ := strings.Cut(cmp.Or(spec.Cluster, "test/"+unique()), "/")
	spec.Provider = cmp.Or(spec.Provider, "amphora")
	for i := len(spec.Machines); i < len(spec.Members); i++ {
		spec.Machines = append(spec.Machines, fmt.Sprintf("%s-control-plane-%d", cluster, i))
	}
	b := &LoadBalancer{Name: "k8s-clusterapi-cluster-" + namespace + "-" + cluster + "-kubeapi", Port: spec.Port, lab: l, spec: spec}
	if err := b.create(ctx); err != nil {
		if b.ID != "" {
			err = errors.Join(err, b.Delete(context.WithoutCancel(ctx)))
		}
		return nil, fmt.Errorf("create load balancer %s: %w", b.Name, err)
	}
	return b, nil
}

func (b *LoadBalancer) create(ctx context.Context) (err error) {
	if b.Port == 0 {
		if b.Port, err = FreePort(); err != nil {
			return err
		}
	}
	for _, address := range b.spec.Members {
		if _, err := netip.ParseAddrPort(address); err != nil {
			return fmt.Errorf("member %q: %w", address, err)
		}
	}
	ports := append([]int{b.Port}, b.spec.AdditionalPorts...)
	fields := b.named(b.Name, cloudapi.Object{"provider": b.spec.Provider, "vip_subnet_id": b.lab.facts.SubnetID})
	var reply struct{ LoadBalancer cloudapi.LoadBalancer }
	err = b.lab.inTurn(func() error {
		return b.lab.API.Do(ctx, http.MethodPost, "loadbalancers", cloudapi.Object{"loadbalancer": fields}, &reply)
	})
	if err != nil {
		return err
	}
	b.ID, b.VIP = reply.LoadBalancer.ID, reply.LoadBalancer.VIP
	if err := b.lab.API.Settle(ctx, b.ID); err != nil {
		return err
	}
	if err := b.populate(ctx, ports); err != nil {
		return err
	}
	return b.readIDs(ctx)
}

// populate adds the parts one by one, because Octavia 11.0.0 leaves those of a
// single-call create pending for good. The monitors come last, because a listener
// that follows one hangs OVN provider 3.0.0.
func (b *LoadBalancer) populate(ctx context.Context, ports []int) error {
	pools := map[int]string{}
	for _, port := range ports {
		listener, err := b.add(ctx, "listeners", "listener", with(b.listener(port), "loadbalancer_id", b.ID))
		if err != nil {
			return err
		}
		if pools[port], err = b.add(ctx, "pools", "pool", with(b.pool(port), "listener_id", listener)); err != nil {
			return err
		}
		if err := b.addMembers(ctx, pools[port], port); err != nil {
			return err
		}
	}
	addMonitors := func() error {
		for _, port := range ports {
			if _, err := b.add(ctx, "healthmonitors", "healthmonitor", with(b.monitor(port), "pool_id", pools[port])); err != nil {
				return err
			}
		}
		return nil
	}
	if b.spec.Provider == "ovn" {
		return b.lab.inTurn(addMonitors) // a subnet's first monitors would each make the port that the provider probes from
	}
	return addMonitors()
}

// addMembers takes one change on amphora. On OVN each member needs a port first.
func (b *LoadBalancer) addMembers(ctx context.Context, poolID string, port int) error {
	var batch []cloudapi.Object
	for i, address := range b.spec.Members {
		if b.spec.Provider != "ovn" {
			batch = append(batch, b.member(port, b.spec.Machines[i], address))
		} else if _, err := b.addMember(ctx, poolID, port, b.spec.Machines[i], address); err != nil {
			return err
		}
	}
	if batch == nil {
		return nil
	}
	return b.lab.API.Change(ctx, b.ID, http.MethodPut, "pools/"+poolID+"/members", cloudapi.Object{"members": batch}, nil)
}

func (b *LoadBalancer) readIDs(ctx context.Context) error {
	listeners, err := b.lab.API.Listeners(ctx, b.ID)
	if err != nil {
		return err
	}
	b.PoolIDs = map[int]string{}
	for _, listener := range listeners {
		b.PoolIDs[listener.Port] = listener.PoolID
	}
	b.PoolID = b.PoolIDs[b.Port]
	members, err := b.lab.API.Members(ctx, b.PoolID)
	for _, address := range b.spec.Members {
		for _, m := range members {
			if net.JoinHostPort(m.Address, strconv.Itoa(m.Port)) == address {
				b.MemberIDs = append(b.MemberIDs, m.ID)
			}
		}
	}
	return err
}

func with(fields cloudapi.Object, key string, value any) cloudapi.Object {
	fields[key] = value
	return fields
}

func (b *LoadBalancer) named(name string, fields cloudapi.Object) cloudapi.Object {
	if len(b.spec.Tags) > 0 {
		fields["tags"] = b.spec.Tags
	}
	return with(fields, "name", name)
}

func (b *LoadBalancer) partName(port int) string { return fmt.Sprintf("%s-%d", b.Name, port) }

func (b *LoadBalancer) listener(port int) cloudapi.Object {
	return b.named(b.partName(port), cloudapi.Object{"protocol": "TCP", "protocol_port": port})
}

func (b *LoadBalancer) pool(port int) cloudapi.Object {
	algorithm := "ROUND_ROBIN"
	if b.spec.Provider == "ovn" {
		algorithm = "SOURCE_IP_PORT"
	}
	return b.named(b.partName(port), cloudapi.Object{"protocol": "TCP", "lb_algorithm": algorithm})
}

func (b *LoadBalancer) monitor(port int) cloudapi.Object {
	fields := cloudapi.Object{"name": b.partName(port), "type": "TCP", "delay": 10, "timeout": 5, "max_retries": 5, "max_retries_down": 3}
	maps.Copy(fields, b.spec.Monitor)
	return fields
}

func (b *LoadBalancer) member(port int, machine, address string) cloudapi.Object {
	host, memberPort, _ := net.SplitHostPort(address) // Octavia refuses what does not split
	fields := b.named(b.partName(port)+"-"+machine, cloudapi.Object{"address": host, "protocol_port": memberPort})
	if b.spec.MemberSubnet {
		fields["subnet_id"] = b.lab.facts.SubnetID
	}
	return fields
}

func (b *LoadBalancer) add(ctx context.Context, path, kind string, fields cloudapi.Object) (string, error) {
	var reply map[string]cloudapi.Resource
	err := b.lab.API.Change(ctx, b.ID, http.MethodPost, path, cloudapi.Object{kind: fields}, &reply)
	return reply[kind].ID, err
}

// AddMember adds a machine at ADDRESS:PORT to the API port's pool, and returns the member's id.
func (b *LoadBalancer) AddMember(ctx context.Context, machine, address string) (string, error) {
	return b.addMember(ctx, b.PoolID, b.Port, machine, address)
}

func (b *LoadBalancer) addMember(ctx context.Context, poolID string, port int, machine, address string) (string, error) {
	fields := b.member(port, machine, address)
	if b.spec.Provider == "ovn" {
		// OVN probes only an address that has a Neutron port. Load balancers share these, so they stay.
		ips := []cloudapi.Object{{"ip_address": fields["address"]}}
		body := cloudapi.Object{"port": cloudapi.Object{"network_id": b.lab.facts.NetworkID, "fixed_ips": ips}}
		err := b.lab.API.Do(ctx, http.MethodPost, b.lab.neutron("ports"), body, nil)
		if err != nil && cloudapi.Status(err) != http.StatusConflict {
			return "", err
		}
	}
	return b.add(ctx, "pools/"+poolID+"/members", "member", fields)
}

// RemoveMember deletes a member of the API port's pool.
func (b *LoadBalancer) RemoveMember(ctx context.Context, id string) error {
	return b.lab.API.Change(ctx, b.ID, http.MethodDelete, "pools/"+b.PoolID+"/members/"+id, nil, nil)
}

// Monitor returns the API port's monitor, or nil.
func (b *LoadBalancer) Monitor(ctx context.Context) (*cloudapi.Monitor, error) {
	return b.lab.API.Monitor(ctx, b.PoolID)
}

// WaitForMembers waits until Octavia shows n of the API port's members with this operating status.
func (b *LoadBalancer) WaitForMembers(ctx context.Context, n int, status string) error {
	return cloudapi.Poll(ctx, fmt.Sprintf("%d members to be %s", n, status), func() (bool, error) {
		members, err := b.lab.API.Members(ctx, b.PoolID)
		found := 0
		for _, m := range members {
			if m.Operating == status {
				found++
			}
		}
		return found == n, err
	})
}

// Delete removes the load balancer and its steering files, and waits until it is gone.
func (b *LoadBalancer) Delete(ctx context.Context) error {
	if err := errors.Join(b.Hold(false), b.SlowChanges(false), b.FailChanges(false)); err != nil {
		return err
	}
	return cloudapi.Poll(ctx, "the deletion of load balancer "+b.ID, func() (bool, error) {
		balancer, err := b.lab.API.LoadBalancer(ctx, b.ID)
		if err == nil && !strings.HasPrefix(balancer.Provisioning, "PENDING") {
			err = b.lab.API.Do(ctx, http.MethodDelete, "loadbalancers/"+b.ID+"?cascade=true", nil, nil)
		}
		if status := cloudapi.Status(err); status == http.StatusNotFound || status == http.StatusConflict {
			return status == http.StatusNotFound, nil
		}
		return false, err
	})
}

// FreePort returns a TCP port that is not in use on loopback.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
