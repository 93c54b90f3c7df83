//go:build e2e

// Package monitoring_test checks what the real controller measures on the real
// Octavia and HAProxy. The members are stand-ins for API servers.
package monitoring_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// heartbeat is Octavia's default, and the slowest that a test lab has.
	heartbeat = 10 * time.Second
	poll      = 2 * time.Second
	// slack allows for slow requests on a busy machine.
	slack = 5 * time.Second
	// resolution is what the help texts state for Octavia's view.
	resolution = heartbeat + poll
	// watchResolution is what they state where the watch sees the members.
	watchResolution = 2 * time.Second
	heldDown        = 40 * time.Second
	// cachedFor is how long a real server may go without checking etcd. The stand-in checks at once.
	cachedFor = time.Second

	withoutWatch = "--watch-members=false"
)

// guarded is one load balancer of three members, with a controller of its own.
type guarded struct {
	*lab.LoadBalancer
	t       *testing.T
	members member.Group
	metrics string
	process *binary.Process
}

func guard(t *testing.T, monitor cloudapi.Object, config string, flags ...string) guarded {
	t.Helper()
	cloud := lab.MustOpen(t).MustProject(t) // so that each poll lists one load balancer
	g := guarded{t: t, members: member.MustStartGroup(t, 3)}
	nodes := []string{"node-0", "node-1", "node-2"}
	for i, node := range nodes {
		g.must(g.members[i].Identify(node))
	}
	g.LoadBalancer = cloud.MustCreate(t, lab.Spec{Members: g.members.Addresses(), Machines: nodes, Monitor: monitor})
	g.must(g.WaitForMembers(t.Context(), 3, "ONLINE"))

	file := filepath.Join(t.TempDir(), "config.yaml")
	g.must(os.WriteFile(file, []byte(config), 0o600))
	g.metrics = g.freeAddress()
	g.process = binary.Command{Env: cloud.Env(), Args: append([]string{
		"run", "--os-cloud", lab.Cloud, "--load-balancer", g.ID, "--config", file,
		"--poll-interval", poll.String(), "--endpoint-probe-interval", "250ms",
		"--metrics-bind-address", g.metrics, "--health-probe-bind-address", g.freeAddress(),
	}, flags...)}.MustStart(t)
	g.await(3, "pool_members", `status="healthy"`)
	g.await(1, "endpoint_state", `state="up"`)
	return g
}

// observe watches a quick HTTPS monitor that the controller must leave alone.
func observe(t *testing.T, flags ...string) guarded {
	t.Helper()
	monitor := cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "delay": 3, "timeout": 3, "max_retries": 2, "max_retries_down": 2}
	return guard(t, monitor, "defaults: {mode: observe}", flags...)
}

func (g guarded) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g guarded) freeAddress() string {
	g.t.Helper()
	address, err := binary.FreeAddress()
	g.must(err)
	return address
}

func (g guarded) scrape() binary.Metrics {
	g.t.Helper()
	metrics, err := binary.Scrape(g.t.Context(), g.metrics)
	g.must(err)
	return metrics
}

// await waits until a series has reached a value.
func (g guarded) await(value float64, name string, labels ...string) {
	g.t.Helper()
	g.must(cloudapi.Poll(g.t.Context(), name+" "+strings.Join(labels, ","), func() (bool, error) {
		select {
		case <-g.process.Done():
			return false, errors.New("the controller has exited")
		default:
		}
		metrics, _ := binary.Scrape(g.t.Context(), g.metrics) // it may not listen yet
		return metrics.Sum("lbhealth_"+name, labels...) >= value, nil
	}))
}

// whenServing waits until HAProxy itself has a matching number of members in rotation.
// It gives the true times, so it looks far more often than cloudapi.Poll would.
func (g guarded) whenServing(match func(n int) bool) time.Time {
	g.t.Helper()
	g.must(wait.Pace{Pause: 50 * time.Millisecond, Limit: 3 * time.Minute}.Until(g.t.Context(), "HAProxy's members to change", func() (bool, error) {
		status, err := g.HAProxyStatus()
		n := 0
		for _, s := range status {
			if strings.HasPrefix(s, "UP") {
				n++
			}
		}
		return match(n), err
	}))
	return time.Now()
}

func (g guarded) wantRecoveries(member, pool float64) {
	g.t.Helper()
	metrics := g.scrape()
	gotMember, gotPool := metrics.Sum("lbhealth_member_recovery_duration_seconds_count"), metrics.Sum("lbhealth_pool_recovery_duration_seconds_count")
	if gotMember != member || gotPool != pool {
		g.t.Errorf("%v member and %v pool recoveries, want %v and %v", gotMember, gotPool, member, pool)
	}
}

func (g guarded) wantOne(kind string, truth, within time.Duration) {
	g.t.Helper()
	g.wantObserved(kind+"_recovery_duration_seconds", truth, within)
}

func (g guarded) wantObserved(histogram string, truth, within time.Duration) {
	g.t.Helper()
	g.await(1, histogram+"_count")
	metrics := g.scrape()
	count, measured := metrics.Sum("lbhealth_"+histogram+"_count"), metrics.Sum("lbhealth_"+histogram+"_sum")
	g.t.Logf("%s: measured %.1fs, true %.1fs", histogram, measured, truth.Seconds())
	if count != 1 || math.Abs(measured-truth.Seconds()) > within.Seconds() {
		g.t.Errorf("%s: %v observations, want one within %s of the truth", histogram, count, within)
	}
}

func TestMemberHeldDown(t *testing.T) {
	t.Parallel()
	g := observe(t, withoutWatch)

	broken := time.Now()
	g.must(g.members[1].Set(member.NotReady))
	ejected := g.whenServing(func(n int) bool { return n == 2 })
	time.Sleep(heldDown)
	g.must(g.members[1].Set(member.Ready))
	readmitted := g.whenServing(func(n int) bool { return n == 3 })

	g.wantOne("member", readmitted.Sub(ejected), resolution+slack)
	g.wantRecoveries(1, 0)
	// Clients met the bad member only until its ejection.
	g.wantOne("endpoint", ejected.Sub(broken), slack)
}

func TestPoolHeldDown(t *testing.T) {
	t.Parallel()
	g := observe(t, withoutWatch)

	broken := time.Now()
	g.must(g.members.Set(member.NotReady))
	emptied := g.whenServing(func(n int) bool { return n == 0 })
	time.Sleep(heldDown)
	g.must(g.members.Set(member.Ready))
	refilled := g.whenServing(func(n int) bool { return n > 0 })

	g.wantOne("pool", refilled.Sub(emptied), resolution+slack)
	g.wantOne("endpoint", refilled.Sub(broken), slack)
	g.await(3, "pool_members", `status="healthy"`)
	g.wantRecoveries(3, 1)
}

func TestWatchedMemberHeldDown(t *testing.T) {
	t.Parallel()
	g := observe(t)
	g.await(3, "watched_members")

	broken := time.Now()
	time.Sleep(cachedFor)
	g.must(g.members[1].Set(member.NotReady))
	ejected := g.whenServing(func(n int) bool { return n == 2 })
	time.Sleep(heldDown)
	g.must(g.members[1].Set(member.Ready))
	repaired := time.Now()

	g.wantOne("member", repaired.Sub(broken), watchResolution)
	g.wantObserved("bad_member_in_rotation_seconds", ejected.Sub(broken), watchResolution)
	g.await(3, "pool_members", `status="healthy"`)
	g.wantRecoveries(1, 0)
}
