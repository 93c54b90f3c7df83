package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/probe"
)

// job is what the one-shot commands share: the flags, and what they lead to.
type job struct {
	targets targetFlags
	policy  policyFlags
	output  outputFlag

	config *config.Config
	clouds *octavia.Clouds
	source fleet.Source
	// objects is nil without a management cluster.
	objects *health.Client
	started time.Time
	// restore asks for the original settings, whatever the config says.
	restore bool

	mu     sync.Mutex
	stderr io.Writer
	warned map[string]bool
	// clients keeps each token for the whole command.
	clients map[*octavia.Client]bool
}

// command returns a command that takes targets, and runs with the job prepared.
func (j *job) command(name, short, example string, run func(*cobra.Command) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " [CLUSTER...]", Short: short, Example: example, Args: refuseBlankName,
		ValidArgsFunction: completing(j.clusterNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := j.prepare(cmd, args); err != nil {
				return err
			}
			return run(cmd)
		},
	}
	j.targets.bind(cmd)
	j.policy.bind(cmd)
	j.output.bind(cmd)
	return cmd
}

func (j *job) prepare(cmd *cobra.Command, args []string) error {
	j.started, j.stderr, j.warned, j.clients = time.Now(), cmd.ErrOrStderr(), map[string]bool{}, map[*octavia.Client]bool{}
	err := j.targets.validate()
	if err != nil {
		return err
	}
	if j.config, err = j.policy.load(); err != nil {
		return err
	}
	if _, err = j.config.Policy(config.Selection{Provider: string(lb.Amphora), Profile: j.policy.profile}); err != nil {
		return err
	}
	for _, warning := range j.config.Warnings() {
		j.warn(warning)
	}
	j.clouds = octavia.NewClouds(j.targets.clouds)
	var kube *rest.Config
	if j.source, kube, err = j.targets.source(cmd, args, j.clouds, j.warn); err != nil || kube == nil {
		return err
	}
	j.objects, err = health.NewClient(kube)
	return err
}

// each runs f for a few clusters at a time, and returns the results in the clusters' order.
func each[C, T any](clusters []C, atOnce int, f func(C) T) []T {
	results := make([]T, len(clusters))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, c := range clusters {
		group.Go(func() error {
			results[i] = f(c)
			return nil
		})
	}
	_ = group.Wait() // f has no error to give
	return results
}

// readers is how many clusters are read at a time.
const readers = 16

func (j *job) session() *engine.Session {
	return &engine.Session{Options: j.targets.plan, Sample: probe.Sample}
}

func (j *job) connect(ctx context.Context, c capo.Cluster) (*octavia.Client, error) {
	creds, err := j.source.Credentials(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, warning := range creds.Warnings {
		j.warn(creds.Source + ": " + warning)
	}
	client, err := j.clouds.Client(creds)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.clients[client] = true
	return client, err
}

func (j *job) target(c capo.Cluster, cloud engine.Cloud) engine.Target {
	t := fleet.Target(j.source, func() capo.Cluster { return c }, cloud, j.config, j.policy.profile)
	t.Restore = j.restore
	return t
}

// look reads a cluster from its cloud, and writes nothing.
func (j *job) look(ctx context.Context, c capo.Cluster) (engine.Report, plan.Preview) {
	if o, idle := fleet.Idle(c); idle {
		return o, plan.Preview{}
	}
	client, err := j.connect(ctx, c)
	if err != nil {
		return fleet.NoCredentials(err), plan.Preview{}
	}
	return j.session().Preview(ctx, j.target(c, client))
}

// progress writes one line to stderr, with the time since the command began.
func (j *job) progress(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(j.stderr, "[%5.1fs] %s\n", time.Since(j.started).Seconds(), lb.Printable(fmt.Sprintf(format, args...)))
}

// warn says each thing once.
func (j *job) warn(message string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.warned[message] {
		j.warned[message] = true
		fmt.Fprintln(j.stderr, "Warning:", lb.Printable(message))
	}
}

// withRescue tells a restore that cannot reach its management cluster how to do without. That cluster may be behind the very load balancer.
func (j *job) withRescue(err error) error {
	if !j.restore || !errors.Is(err, capo.ErrUnavailable) {
		return err
	}
	namespace, name := cmp.Or(j.targets.filter.Namespace, "NAMESPACE"), "CLUSTER"
	if len(j.targets.names) == 1 {
		name = j.targets.names[0]
	}
	return fmt.Errorf("%w; if the management cluster is behind the load balancer that fails, go through the cloud: "+
		"lbhealth restore --os-cloud CLOUD --load-balancer k8s-clusterapi-cluster-%s-%s-kubeapi", err, namespace, name)
}

// warnOfCAPO is for a load balancer of CAPO's that is reached behind its back.
func (j *job) warnOfCAPO(s lb.Snapshot) {
	if _, direct := j.source.(*fleet.Cloud); direct && s.HasCAPOName() {
		j.warn("CAPO 0.13 and later reverts timings that are not in its spec; to set them there, name the cluster in its management cluster (CLUSTER -n NAMESPACE) in place of --os-cloud, --load-balancer and --all")
	}
}

// warnOfController is for a command that writes to clusters that a controller looks after.
func (j *job) warnOfController(subjects []subject) {
	var warnings sharedLines
	for _, s := range subjects {
		if !s.guarded() {
			continue
		}
		mode, consequence := lb.Mode(s.object.Setting("mode")), "and will undo whatever its own settings do not call for"
		switch {
		case j.restore && (mode == lb.Observe || mode == lb.Disable):
			continue // it will leave the result alone
		case j.restore:
			consequence = "and will tune again what is restored; stop it first, or annotate the Cluster with lbhealth/mode=disabled"
		case mode == lb.Observe:
			consequence = "but only observes, so it will not withdraw a probe that later does harm"
		case j.targets.plan.Retry:
			consequence += "; to have it retry the probe, give the Cluster's annotation lbhealth/retry a new value"
		}
		warnings.add(fmt.Sprintf("a controller is running (lease %s), %s", s.object.Lease, consequence), fleet.Name(s.cluster))
	}
	for _, line := range warnings.lines {
		j.warn(warnings.whose(line) + ": " + line)
	}
}
