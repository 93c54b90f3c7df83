package contract

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

type object = cloudapi.Object

// cloud is what the suite needs of the simulator and of the lab.
type cloud struct {
	api *cloudapi.Client
	// password and credential are the two ways into api's project.
	password, credential cloudapi.Auth
	transport            http.RoundTripper
	// release is the OVN provider's, and tells Debian 12's OpenStack from Debian 13's.
	release simcloud.OVNRelease
	// create adds a load balancer with three ready members and CAPO's monitor.
	create func(t *testing.T, provider string, ports int) *balancer
	// newProject returns the cloud as an empty project sees it.
	newProject      func(t *testing.T) *cloud
	setMonitorQuota func(n int) error
}

// balancer is a load balancer, with the controls that no API offers.
type balancer struct {
	t   *testing.T
	api *cloudapi.Client

	id, name, pool string
	// pools has the pool of each port; the first is pool.
	pools   []string
	members []string

	hold, failChanges func(on bool) error
	// setReady makes one member answer 200 or 500 on /readyz.
	setReady func(member int, ready bool) error
	// isUp is the amphora's own view of a member.
	isUp func(member int) (bool, error)
	// ovnCheck is the health check in OVN's northbound database.
	ovnCheck func() (map[string]string, error)
	// isBackend says whether that database has the member among the backends.
	isBackend func(member int) (bool, error)
	// recordedError says whether the OVN provider has the member on record as ERROR.
	recordedError func(member int) (bool, error)
}

// cases each make their own load balancers, so that they can run side by side.
var cases = map[string]func(*testing.T, *cloud){
	"Identity":       testIdentity,
	"Reading":        testReading,
	"MonitorFields":  testMonitorFields,
	"Locking":        testLocking,
	"FailedChanges":  testFailedChanges,
	"MemberHealth":   testMemberHealth,
	"Scouts":         testScouts,
	"ProjectAndList": testProjectAndList,
	"OVN":            testOVN,
	"OVNDisabling":   testOVNDisabling,
}

// newestAPI is the N of Octavia's API version, 2.N, beside each OVN provider that a lab has.
var newestAPI = map[simcloud.OVNRelease]int{simcloud.OVN3: 26, simcloud.OVN8: 30}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// refused checks an error's status and a part of its text.
func refused(t *testing.T, err error, status int, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*cloudapi.Error](err); !ok || refusal.Status != status || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, want %d %q", err, status, text)
	}
}

func (b *balancer) ctx() context.Context { return b.t.Context() }

// wrap puts fields in the envelope that the path calls for.
func wrap(path string, fields object) any {
	if fields == nil {
		return nil
	}
	if strings.Contains(path, "/members") {
		return object{"member": fields}
	}
	collection, _, _ := strings.Cut(path, "/")
	return object{strings.TrimSuffix(collection, "s"): fields}
}

// send makes a request and does not wait for its change.
func (b *balancer) send(method, path string, fields object) error {
	return b.api.Do(b.ctx(), method, path, wrap(path, fields), nil)
}

// change makes a write that must be accepted, and waits for its change to end.
func (b *balancer) change(method, path string, fields object) {
	b.t.Helper()
	must(b.t, b.send(method, path, fields))
	must(b.t, b.api.Settle(b.ctx(), b.id))
}

// newMonitor returns the fields of a 1/1/2/2 monitor, with overrides.
func (b *balancer) newMonitor(overrides object) object {
	fields := object{"pool_id": b.pool, "name": "new", "type": "TCP", "delay": 1, "timeout": 1, "max_retries": 2, "max_retries_down": 2}
	maps.Copy(fields, overrides)
	return fields
}

func (b *balancer) monitor() *cloudapi.Monitor {
	b.t.Helper()
	m, err := b.api.Monitor(b.ctx(), b.pool)
	must(b.t, err)
	return m
}

func (b *balancer) monitorPath() string { return "healthmonitors/" + b.monitor().ID }

func (b *balancer) memberPath() string { return "pools/" + b.pool + "/members/" + b.members[0] }

func (b *balancer) read() cloudapi.LoadBalancer {
	b.t.Helper()
	balancer, err := b.api.LoadBalancer(b.ctx(), b.id)
	must(b.t, err)
	return balancer
}

func (b *balancer) readPool(id string) cloudapi.Pool {
	b.t.Helper()
	pool, err := b.api.Pool(b.ctx(), id)
	must(b.t, err)
	return pool
}

// statuses returns the members' operating statuses, as in "ONLINE ONLINE ERROR".
func (b *balancer) statuses() string {
	b.t.Helper()
	members, err := b.api.Members(b.ctx(), b.pool)
	must(b.t, err)
	statuses := make([]string, len(members))
	for _, m := range members {
		statuses[slices.Index(b.members, m.ID)] = m.Operating
	}
	return strings.Join(statuses, " ")
}

// await waits for the operating statuses of the load balancer and its members.
func (b *balancer) await(own, members string) {
	b.t.Helper()
	must(b.t, cloudapi.Poll(b.ctx(), own+" with members "+members, func() (bool, error) {
		return b.read().Operating == own && b.statuses() == members, nil
	}))
}
