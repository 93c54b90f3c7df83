package cli

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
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

	config  *config.Config
	clouds  *octavia.Clouds
	source  fleet.Source
	started time.Time

	mu     sync.Mutex
	stderr io.Writer
	warned map[string]bool
	// clients keeps each token for the whole command.
	clients map[*octavia.Client]bool
}

// command returns a command that takes targets, and runs with the job prepared.
func (j *job) command(name, short, example string, run func(*cobra.Command) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " [CLUSTER]", Short: short, Example: example, Args: cobra.MatchAll(cobra.MaximumNArgs(1), refuseBlankName),
		ValidArgsFunction: cobra.NoFileCompletions,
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
	j.source, _, err = j.targets.source(cmd, args, j.clouds)
	return err
}

func (j *job) list(ctx context.Context) ([]capo.Cluster, error) {
	clusters, err := j.source.List(ctx)
	if err != nil || len(clusters) > 0 {
		return clusters, err
	}
	switch filter := j.targets.filter; {
	case j.targets.all:
		j.warn("no load balancer is named k8s-clusterapi-cluster-NAMESPACE-NAME-kubeapi")
	case filter.Name != "":
		return nil, fmt.Errorf("namespace %q has no cluster %q with a load balancer that CAPO manages", filter.Namespace, filter.Name)
	case filter.Namespace != "":
		j.warn(fmt.Sprintf("no cluster found in namespace %q; -A looks in all", filter.Namespace))
	default:
		j.warn("no cluster found")
	}
	return nil, nil
}

// each runs f for a few clusters at a time, and returns the results in the clusters' order.
func each[T any](clusters []capo.Cluster, atOnce int, f func(capo.Cluster) T) []T {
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
	return fleet.Target(j.source, func() capo.Cluster { return c }, cloud, j.config, j.policy.profile)
}

// view is one cluster as read, with nothing written.
type view struct {
	cluster capo.Cluster
	target  engine.Target
	engine.Outcome
	preview plan.Preview
}

func (j *job) look(ctx context.Context, c capo.Cluster) view {
	if o, idle := fleet.Idle(c); idle {
		return view{cluster: c, Outcome: o}
	}
	client, err := j.connect(ctx, c)
	if err != nil {
		return view{cluster: c, Outcome: fleet.NoCredentials(err)}
	}
	t := j.target(c, client)
	o, preview := j.session().Preview(ctx, t)
	return view{c, t, o, preview}
}

func (j *job) lookAtAll(ctx context.Context) ([]view, error) {
	clusters, err := j.list(ctx)
	return each(clusters, readers, func(c capo.Cluster) view { return j.look(ctx, c) }), err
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

// warnOfCAPO is for a load balancer of CAPO's that is reached behind its back.
func (j *job) warnOfCAPO(s lb.Snapshot) {
	if _, direct := j.source.(*fleet.Cloud); direct && s.HasCAPOName() {
		j.warn("CAPO 0.13 and later reverts timings that are not in its spec; give the management cluster's --kubeconfig in place of --os-cloud to set them there")
	}
}
