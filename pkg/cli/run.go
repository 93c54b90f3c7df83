package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/lbhealth/lbhealth/pkg/controller"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/metrics"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/probe"
)

// Held connections double the heap, and each poll leaves garbage. So the
// collector runs when the heap has grown by half, and not when it has doubled.
const gcPercent = 50

type runner struct {
	version      string
	targets      targetFlags
	policy       policyFlags
	options      controller.Options
	watchMembers bool
	elect        bool
	election     controller.Election

	metricsAddress, diagnosticsAddress, healthAddress string
	metricsAddressGiven                               bool
	logLevel, logFormat                               string
}

func newRunCommand(version string) *cobra.Command {
	r := &runner{version: version}
	cmd := &cobra.Command{
		Use: "run", Short: "Keep every cluster tuned and guarded, and export metrics", Args: cobra.NoArgs, RunE: r.run,
		Example: `  lbhealth run --leader-elect --config /etc/lbhealth/config.yaml
  lbhealth run --os-cloud prod --all`,
	}
	r.targets.bind(cmd)
	r.policy.bind(cmd)
	f := cmd.Flags()
	_ = f.MarkHidden("all-namespaces") // it is the default here
	f.DurationVar(&r.options.SyncPeriod, "sync-period", 30*time.Minute, "time between full readings of a load balancer that shows no change")
	f.DurationVar(&r.options.PollInterval, "poll-interval", 10*time.Second, "time between lists of each project's load balancers")
	f.DurationVar(&r.options.ProbeInterval, "endpoint-probe-interval", 10*time.Second, "time between requests to each API endpoint at rest; 0 turns them off, and the member watch too")
	f.BoolVar(&r.watchMembers, "watch-members", true, "hold a connection to each API server, and ask it whether it is ready each second")
	f.IntVar(&r.options.MaxTrials, "max-trials", 3, "how many clusters of each cloud may have a new probe on trial at a time")
	f.BoolVar(&r.elect, "leader-elect", false, "act only while holding a Lease, so that replicas can stand by")
	f.StringVar(&r.election.Name, "leader-election-id", "lbhealth", "the Lease's `name`; give each shard its own")
	f.StringVar(&r.election.Namespace, "leader-election-namespace", "", "the Lease's `namespace` (default: the pod's, or the kubeconfig's)")
	f.DurationVar(&r.election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	f.DurationVar(&r.election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long the leader tries to renew before it runs only the safety rules")
	f.DurationVar(&r.election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "time between tries for the Lease")
	f.StringVar(&r.metricsAddress, "metrics-bind-address", ":8080", "`address` of /metrics over plain HTTP, for anyone to read; 0 turns it off")
	f.StringVar(&r.diagnosticsAddress, "diagnostics-address", "", "`address` of /metrics over HTTPS, for tokens that may get /metrics in the management cluster; it replaces plain HTTP, unless --metrics-bind-address is given")
	f.StringVar(&r.healthAddress, "health-probe-bind-address", ":8081", "`address` of /healthz and /readyz; 0 turns them off")
	f.StringVar(&r.logLevel, "log-level", "info", "debug, info, warn or error")
	f.StringVar(&r.logFormat, "log-format", "json", "json or text")
	return cmd
}

func (r *runner) run(cmd *cobra.Command, _ []string) error {
	o := &r.options
	err := r.validate()
	if err != nil {
		return err
	}
	if o.Log, err = r.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if o.Metrics, err = metrics.New(registry, r.version); err != nil {
		return err
	}
	r.targets.clouds.Record, r.targets.clouds.Waited = o.Metrics.Request, o.Metrics.Waited
	r.targets.allNamespaces = r.targets.filter.Namespace == ""
	o.Clouds, o.Sample, o.Plan = octavia.NewClouds(r.targets.clouds), probe.Sample, r.targets.plan
	if r.watchMembers {
		o.Dial = probe.Dial
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
	}
	o.ConfigPath, o.Profile, o.RequestsPerSecond = r.policy.path, r.policy.profile, r.targets.clouds.RequestsPerSecond
	var kube *rest.Config
	if o.Source, kube, err = r.targets.source(cmd, nil, o.Clouds, func(message string) { o.Log.Info(lb.Printable(message)) }); err != nil {
		return err
	}
	if r.elect && r.election.Namespace == "" {
		if r.election.Namespace, _, err = r.targets.kubeLoader().Namespace(); err != nil {
			return fmt.Errorf("give --leader-election-namespace: %w", err)
		}
	}
	if kube != nil {
		stop, err := r.reportTo(kube)
		if err != nil {
			return err
		}
		defer stop()
	}
	c, err := controller.New(*o)
	if err != nil {
		return err
	}

	// A standby is ready, or a rolling update would wait for it for ever.
	var ready atomic.Bool
	ready.Store(r.elect)
	shard := r.election.Name
	o.Metrics.SetLeader(shard, !r.elect)
	o.Metrics.SetSynced(shard, false)
	r.metricsAddressGiven = cmd.Flags().Changed("metrics-bind-address")
	stopServing, err := r.serve(o.Metrics.Handler(c.Lag().GiveWay), kube, &ready)
	if err != nil {
		return err
	}
	defer stopServing()
	work := func(ctx context.Context) error {
		o.Log.Info("starting", "version", r.version)
		defer o.Log.Info("stopped")
		ready.Store(false)
		return c.Run(ctx, func() {
			ready.Store(true)
			o.Metrics.SetSynced(shard, true)
		})
	}
	if !r.elect {
		return work(cmd.Context())
	}
	return r.election.Hold(cmd.Context(), kube, work, func(holding bool) {
		if !holding {
			o.Log.Warn("cannot renew the lease; only the safety rules run, until it is renewed or another holder is seen")
		}
		o.Metrics.SetLeader(shard, holding)
		c.SetSafetyOnly(!holding)
	})
}

// reportTo gives the controller its ways of telling the management cluster: Events, and status objects.
func (r *runner) reportTo(kube *rest.Config) (stop func(), err error) {
	o := &r.options
	klog.SetSlogLogger(o.Log)
	objects, err := health.NewClient(kube)
	if err != nil {
		return nil, err
	}
	var lease health.Lease
	if r.elect {
		lease = health.Lease{Namespace: r.election.Namespace, Name: r.election.Name}
	}
	o.Objects = health.NewPublisher(objects, r.targets.filter.Namespace, lease, o.Log)

	events, err := core.NewForConfig(kube)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster()
	broadcaster.StartRecordingToSink(&core.EventSinkImpl{Interface: events.Events("")})
	o.Events = broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "lbhealth"})
	return func() {
		o.Objects.Wait() // the lease has been handed on by now, so these writes hold up no standby
		broadcaster.Shutdown()
	}, nil
}

func (r *runner) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(r.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", r.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch r.logFormat {
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format: %q is not json or text", r.logFormat)
}
