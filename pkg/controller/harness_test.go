package controller

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// harness runs the controller on synctest's clock, against the simulated cloud.
// It stands in for the management cluster itself.
type harness struct {
	fleet.Source
	record.EventRecorder
	t        *testing.T
	cloud    *simcloud.Cloud
	config   string
	registry *prometheus.Registry
	stop     func()

	mu       sync.Mutex
	clusters map[string]*capo.Cluster
	balancer map[string]*simcloud.LoadBalancer
	changed  func(string, *capo.Cluster)
	denial   error
	events   []string
}

func newHarness(t *testing.T, names ...string) *harness {
	h := &harness{
		t: t, cloud: simcloud.New(simcloud.Options{Latency: 50 * time.Millisecond, ChangeTime: 2 * time.Second}),
		config: filepath.Join(t.TempDir(), "config.yaml"), clusters: map[string]*capo.Cluster{}, balancer: map[string]*simcloud.LoadBalancer{},
	}
	h.writeConfig("")
	for _, name := range names {
		l := h.cloud.AddLoadBalancer(simcloud.Spec{Cluster: "default/" + name})
		c := &capo.Cluster{Namespace: "default", Name: name, LoadBalancerID: l.ID, Endpoint: name + ":6443"}
		for i := range 3 {
			machine := fmt.Sprintf("%s-control-plane-%d", name, i)
			c.Machines = append(c.Machines, lb.Machine{Name: machine, InfraName: machine})
		}
		h.balancer[name], h.clusters[name] = l, c
	}
	return h
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) writeConfig(text string) { h.check(os.WriteFile(h.config, []byte(text), 0o600)) }

func (h *harness) start() *harness {
	h.registry = prometheus.NewRegistry()
	m, err := metrics.New(h.registry, "test")
	h.check(err)
	c, err := New(Options{
		Source: h, Events: h, Metrics: m, Log: slog.New(slog.NewTextHandler(h.t.Output(), nil)), Sample: h.sample, ConfigPath: h.config,
		Clouds: octavia.NewClouds(octavia.Options{RequestsPerSecond: 20, Transport: h.cloud}), RequestsPerSecond: 20, MaxTrials: 2,
		Plan:       plan.Options{Heartbeat: 10 * time.Second, RequalifyAfter: 10 * time.Minute},
		SyncPeriod: 30 * time.Minute, PollInterval: 10 * time.Second, ProbeInterval: 10 * time.Second,
	})
	h.check(err)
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

// edit changes the cluster "a".
func (h *harness) edit(edit func(*capo.Cluster)) {
	const name = "a"
	h.mu.Lock()
	c := *h.clusters[name]
	c.Machines = append([]lb.Machine{}, c.Machines...)
	edit(&c)
	h.clusters[name] = &c
	h.mu.Unlock()
	h.changed(name, &c)
}

func (h *harness) deny(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.denial = err
}

func (h *harness) Credentials(context.Context, capo.Cluster) (credentials.Credentials, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.denial != nil {
		return credentials.Credentials{}, h.denial
	}
	return credentials.FromSecret("default/cloud", map[string][]byte{"clouds.yaml": h.cloud.CloudsYAML("http://cloud.invalid", simcloud.DefaultProject)}, "sim", "", nil)
}

func (h *harness) Eventf(_ runtime.Object, kind, reason, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, kind+" "+reason+": "+fmt.Sprintf(format, args...))
}

// takeEvents returns the Events since the last call.
func (h *harness) takeEvents() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	events := h.events
	h.events = nil
	return events
}

func (h *harness) sample(_ context.Context, address, path string, n int) (answers []lb.Answer) {
	for range n {
		answers = append(answers, h.balancer[strings.TrimSuffix(address, ":6443")].Ask(path))
	}
	return answers
}

func (h *harness) pool(name string) *simcloud.Pool { return h.balancer[name].State().Pool() }

// metric sums the series of this name that have all these label values.
func (h *harness) metric(name string, values ...string) (sum float64) {
	families, err := h.registry.Gather()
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

func (h *harness) reaches(limit time.Duration, reason lb.Reason, clusters int) {
	h.t.Helper()
	h.within(limit, fmt.Sprint(clusters, " in ", reason), func() bool { return h.metric("cluster_state", string(reason)) == float64(clusters) })
}

// settled starts the controller, waits for every cluster, and forgets the way there.
func (h *harness) settled() *harness {
	h.t.Helper()
	h.start().reaches(5*time.Minute, lb.InSync, len(h.clusters))
	time.Sleep(time.Minute)
	h.cloud.ForgetRequests()
	h.takeEvents()
	return h
}
