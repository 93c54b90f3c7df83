package controller

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/simworld"
)

// harness runs the controller on synctest's clock, against the simulated cloud.
// It stands in for the management cluster itself.
type harness struct {
	fleet.Source
	record.EventRecorder
	t       *testing.T
	cloud   simworld.World
	config  string
	metrics *metrics.Metrics
	stop    func()
	// controller is the latest that was started, with options as tweak left them.
	controller *Controller
	tweak      func(*Options)
	dials      atomic.Int64

	mu       sync.Mutex
	clusters map[string]*capo.Cluster
	balancer map[string]*simworld.Cluster
	secrets  map[string][]byte
	changed  func(string, *capo.Cluster)
	denial   error
	// secretTakes is how long a read of a Secret takes, and reads counts those under way.
	secretTakes      time.Duration
	reads, mostReads int
	// apiEvents are those that say whether clients are served, and events all others.
	events, apiEvents []string
}

var tuned = lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: lb.DefaultCodes}, Timing: lb.Timing{Delay: 5, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}}

func newHarness(t *testing.T, names ...string) *harness {
	h := &harness{
		t: t, cloud: simworld.New(simcloud.Options{Latency: 50 * time.Millisecond, ChangeTime: 2 * time.Second}),
		config: filepath.Join(t.TempDir(), "config.yaml"), tweak: func(*Options) {},
		clusters: map[string]*capo.Cluster{}, balancer: map[string]*simworld.Cluster{}, secrets: map[string][]byte{},
	}
	h.writeConfig("")
	for _, name := range names {
		h.add(name, simcloud.Spec{})
	}
	return h
}

// newFleet returns n clusters that are on HTTPS already, named c0, c1 and so on. Its log is left out.
func newFleet(t *testing.T, n, perProject int) (h *harness, names []string) {
	h = newHarness(t).with(func(o *Options) { o.Log = slog.New(slog.DiscardHandler) })
	for i := range n {
		names = append(names, fmt.Sprint("c", i))
		h.add(names[i], simcloud.Spec{Project: fmt.Sprint("p", i/perProject), Monitor: &tuned})
	}
	return h, names
}

func (h *harness) add(name string, spec simcloud.Spec) {
	c := h.cloud.AddCluster(name, spec)
	h.balancer[name], h.clusters[name], h.secrets[name] = c, new(c.Object()), h.cloud.Secret(cmp.Or(spec.Project, simcloud.DefaultProject))
}

func (h *harness) with(tweak func(*Options)) *harness {
	earlier := h.tweak
	h.tweak = func(o *Options) {
		earlier(o)
		tweak(o)
	}
	return h
}

// watching turns the member watch on.
func (h *harness) watching() *harness {
	return h.with(func(o *Options) {
		o.Dial = func(ctx context.Context, address string, timeout time.Duration) probe.Dialled {
			h.dials.Add(1)
			return h.balancer[strings.TrimSuffix(address, ":6443")].Dial(ctx, timeout)
		}
	})
}

func withoutEndpointWatch(o *Options) { o.ProbeInterval = 0 }

// long marks a test that simulates so much time that it is too slow for the race detector.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long")
	}
}

// inSimulatedTime runs a test on synctest's clock, beside the others.
func inSimulatedTime(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// simulate does that for a named case.
func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { inSimulatedTime(t, test) })
}

func (h *harness) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// writeConfig takes "" for the built-in settings.
func (h *harness) writeConfig(text string) {
	h.check(os.WriteFile(h.config, []byte(cmp.Or(text, "version: 1\n")), 0o600))
}

func (h *harness) start() *harness {
	m, err := metrics.New(prometheus.NewRegistry(), "test")
	h.metrics = m
	h.check(err)
	options := Options{
		Source: h, Events: h, Metrics: m, Log: slog.New(slog.NewTextHandler(h.t.Output(), nil)), Sample: h.sample, ConfigPath: h.config,
		Clouds: octavia.NewClouds(octavia.Options{RequestsPerSecond: 20, Transport: h.cloud, Waited: m.Waited}), RequestsPerSecond: 20, MaxTrials: 2,
		Plan:       rule.Options{Heartbeat: 10 * time.Second, RequalifyAfter: 10 * time.Minute},
		SyncPeriod: 30 * time.Minute, PollInterval: 10 * time.Second, ProbeInterval: 10 * time.Second,
	}
	h.tweak(&options)
	c, err := New(options)
	h.check(err)
	h.controller = c
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = c.Run(ctx, func() {}) })
	h.stop = func() {
		cancel()
		running.Wait()
	}
	h.t.Cleanup(h.stop)
	return h
}

func (h *harness) Watch(ctx context.Context, _ *slog.Logger, changed func(string, *capo.Cluster), _ func()) error {
	h.mu.Lock()
	h.changed = changed
	for name, c := range h.clusters {
		changed(name, new(*c))
	}
	h.mu.Unlock()
	<-ctx.Done()
	return nil
}

func (h *harness) Get(_ context.Context, c capo.Cluster) (capo.Cluster, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return *h.clusters[c.Name], nil
}

// edit changes the cluster "a".
func (h *harness) edit(edit func(*capo.Cluster)) { h.editCluster("a", edit) }

func (h *harness) editCluster(name string, edit func(*capo.Cluster)) {
	h.mu.Lock()
	c := *h.clusters[name]
	c.Machines = append([]lb.Machine{}, c.Machines...)
	edit(&c)
	h.clusters[name] = &c
	h.mu.Unlock()
	h.changed(name, &c)
}

func touch(c *capo.Cluster) { c.Object.ResourceVersion += "1" }

func deleteFirstMachine(c *capo.Cluster) { c.Machines[0].Deleting, c.Rolling = true, true }

func (h *harness) deny(err error) { h.locked(func() { h.denial = err }) }

func (h *harness) Credentials(ctx context.Context, c capo.Cluster) (credentials.Credentials, error) {
	h.mu.Lock()
	takes := h.secretTakes
	h.reads++
	h.mostReads = max(h.mostReads, h.reads)
	h.mu.Unlock()
	answered := takes == 0 || engine.Sleep(ctx, takes)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.reads--
	switch {
	case !answered:
		return credentials.Credentials{}, capo.ErrUnavailable
	case h.denial != nil:
		return credentials.Credentials{}, h.denial
	}
	return simworld.ReadSecret(h.secrets[c.Name])
}

func (h *harness) Eventf(_ runtime.Object, kind, reason, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	list := &h.events
	if strings.HasPrefix(reason, "API") {
		list = &h.apiEvents
	}
	*list = append(*list, kind+" "+reason+": "+fmt.Sprintf(format, args...))
}

// takeEvents returns the Events since the last call.
func (h *harness) takeEvents() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	events := h.events
	h.events = nil
	return events
}

func (h *harness) sample(ctx context.Context, address, path string, n int) []lb.Answer {
	if c := h.balancer[strings.TrimSuffix(address, ":6443")]; c != nil {
		return simworld.Sample(ctx, path, n, c.Ask)
	}
	return simworld.Sample(ctx, path, n, func(string) lb.Answer { return lb.NoConnection.Answer() })
}

func (h *harness) pool(name string) *simcloud.Pool { return h.balancer[name].State().Pool() }

// metric sums the series of this name that have all these label values.
func (h *harness) metric(name string, values ...string) (sum float64) {
	families, err := h.metrics.Gather()
	h.check(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matches := family.GetName() == "lbhealth_"+name
			for _, value := range values {
				matches = matches && strings.Contains(m.String(), `"`+value+`"`)
			}
			if matches {
				sum += m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

// within fails the test unless the condition comes true in this much simulated time.
func (h *harness) within(limit time.Duration, what string, condition func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(max(limit/200, 50*time.Millisecond)) {
		if time.Now().After(deadline) {
			h.t.Fatalf("not within %s: %s", limit, what)
		}
	}
}

// holds fails the test unless the condition stays true for this much simulated time.
func (h *harness) holds(length time.Duration, what string, condition func() bool) {
	h.t.Helper()
	for began := time.Now(); time.Since(began) < length; time.Sleep(100 * time.Millisecond) {
		if !condition() {
			h.t.Fatalf("no longer so after %s: %s", time.Since(began), what)
		}
	}
}

func (h *harness) reaches(limit time.Duration, reason lb.Reason, clusters int) {
	h.t.Helper()
	h.within(limit, fmt.Sprint(clusters, " in ", reason), func() bool { return h.metric("cluster_state", string(reason)) == float64(clusters) })
}

// settled starts the controller, waits for every cluster, and forgets the way there.
func (h *harness) settled() *harness {
	h.t.Helper()
	h.start().reaches(5*time.Minute, lb.InSync, len(h.clusters))
	h.within(20*time.Minute, "the record of passes", h.passesRecorded)
	time.Sleep(time.Minute)
	h.cloud.ForgetRequests()
	h.takeEvents()
	return h
}

func (h *harness) passesRecorded() bool {
	for name := range h.balancer {
		pool := h.pool(name)
		if pool.Monitor.Type == lb.HTTPS && !slices.ContainsFunc(pool.Tags, func(tag string) bool { return strings.HasPrefix(tag, "lbhealth/v1/passed") }) {
			return false
		}
	}
	return true
}

// failing has the cloud answer 503 to the requests that match.
func (h *harness) failing(matches func(simcloud.Request) bool) {
	h.cloud.SetHook(func(r simcloud.Request) (f simcloud.Fault) {
		if matches(r) {
			f.Status = http.StatusServiceUnavailable
		}
		return f
	})
}

// kill stops the controller, and lets none of its last requests through.
func (h *harness) kill() {
	h.failing(func(simcloud.Request) bool { return true })
	h.stop()
	h.cloud.SetHook(nil)
}

// hangLists makes each list take longer than a request may.
func (h *harness) hangLists() {
	h.cloud.SetHook(func(r simcloud.Request) (f simcloud.Fault) {
		if isList(r) {
			f.Delay = time.Minute
		}
		return f
	})
}

func isList(r simcloud.Request) bool { return r.Route == "GET loadbalancers" }

// failsOpenWithin has every member of these clusters refuse the probe, and fails
// the test unless each pool serves again this soon after it emptied.
func (h *harness) failsOpenWithin(limit time.Duration, names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.balancer[name].SetAnswer(simcloud.Forbidden)
	}
	emptied, waiting := map[string]time.Time{}, slices.Clone(names)
	for began := time.Now(); len(waiting) > 0; time.Sleep(250 * time.Millisecond) {
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			empty := len(h.pool(name).InRotation()) == 0
			since, was := emptied[name]
			switch {
			case empty && !was:
				emptied[name] = time.Now()
			case empty && time.Since(since) > limit:
				h.t.Fatalf("%s has been empty for over %s", name, limit)
			case !was && time.Since(began) > time.Minute:
				h.t.Fatalf("%s never emptied", name)
			}
			return was && !empty
		})
	}
}

// expectEvents checks the type and reason of each Event since the last call.
func (h *harness) expectEvents(want ...string) {
	h.t.Helper()
	events := h.takeEvents()
	if !slices.EqualFunc(events, want, strings.HasPrefix) {
		h.t.Errorf("got the Events %q, want %q", events, want)
	}
}

func (h *harness) expectNoWrites() {
	h.t.Helper()
	for _, w := range h.cloud.Writes() {
		h.t.Errorf("wrote %s %s", w.Route, w.Body)
	}
}
