package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

const (
	// haltAfter rollbacks in one run, no further trial starts.
	haltAfter = 3
	// A failed pass is repeated this often, as a lost reply or a 5xx may be a one-off.
	maxRepeats = 3
	// trialGrace is how long a trial may go on after an interrupt or the timeout.
	trialGrace = 3 * time.Minute
)

// converger is apply, or restore.
type converger struct {
	job
	restore   bool
	timeout   time.Duration
	atOnce    int
	rollbacks atomic.Int32
}

func newApplyCommand() *cobra.Command {
	c := &converger{}
	cmd := c.bind("apply", "Bring load balancers to the computed monitor",
		`  lbhealth apply my-cluster -n team-a
  lbhealth apply --os-cloud prod --load-balancer k8s-clusterapi-cluster-default-demo-kubeapi`)
	cmd.Flags().BoolVar(&c.targets.plan.Retry, "retry", false, "try the HTTPS probe again although it was rejected recently")
	return cmd
}

func newRestoreCommand() *cobra.Command {
	c := &converger{restore: true}
	return c.bind("restore", "Bring back the original settings, and remove lbhealth's tags",
		`  lbhealth restore -A
  lbhealth restore --os-cloud prod --all`)
}

func (c *converger) bind(name, short, example string) *cobra.Command {
	cmd := c.command(name, short, example, c.run)
	cmd.Flags().DurationVar(&c.timeout, "timeout", 10*time.Minute, "the longest to spend on each load balancer")
	cmd.Flags().IntVar(&c.atOnce, "max-trials", 3, "how many load balancers to change at a time")
	return cmd
}

func (c *converger) run(cmd *cobra.Command) error {
	if c.timeout <= 0 || c.atOnce < 1 {
		return errors.New("--timeout and --max-trials must be above 0")
	}
	ctx := cmd.Context()
	clusters, err := c.list(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { c.progress("stopping once no swap or trial is under way; interrupt again to quit now") })()
	results := each(clusters, c.atOnce, func(cluster capo.Cluster) result { return c.converge(ctx, cluster, len(clusters) > 1) })
	return c.printResults(cmd.OutOrStdout(), results, false, func(r result) exitCode {
		wentBack := slices.Contains([]lb.Reason{lb.TrialFailed, lb.FailedOpen, lb.ReadyMemberFailing, lb.SwapInterrupted, lb.RolloutHalted, lb.ProviderLacksHTTPS}, r.Reason)
		if !r.failed && (wentBack || r.Reason == lb.ClusterPaused) {
			return exitNotAsWanted
		}
		return r.exit()
	})
}

// converge runs passes on one cluster until there is nothing to wait for.
func (c *converger) converge(ctx context.Context, cluster capo.Cluster, named bool) result {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	graced, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	defer context.AfterFunc(ctx, func() {
		engine.Sleep(graced, trialGrace)
		endGrace()
	})()

	said, prefix := "", ""
	if named {
		prefix = fleet.Name(cluster) + ": "
	}
	say := func(message string) {
		if message != said {
			said = message
			c.progress("%s%s", prefix, message)
		}
	}
	var before, after lb.Snapshot
	var taken []plan.Decision
	session := c.session()
	session.Observed = func(s lb.Snapshot) {
		if after = s; before.ID == "" {
			before = s
			c.warnOfCAPO(s)
		}
	}
	session.Stepped = func(d plan.Decision, err error) {
		if err != nil {
			say(fmt.Sprintf("could not %s: %v", d.Message, err))
			return
		}
		if say(d.Message); d.Step.Action != lb.Preflight {
			taken = append(taken, d)
		}
		if d.Step.Action == lb.DeleteMonitor && d.Reason == lb.TrialFailed {
			c.rollbacks.Add(1)
		}
	}

	var cloud engine.Cloud
	for repeats, now := 0, ctx; ; {
		o := c.pass(now, session, &cluster, &cloud)
		wait := o.After
		switch {
		case o.Err != nil && repeats < maxRepeats && passing(o):
			repeats++
			wait = time.Duration(repeats) * time.Second
		case o.State != lb.Progressing || o.Reason == lb.ClusterProvisioning:
			return newResult(cluster, o, before, after, taken)
		default:
			repeats = 0
		}
		say(o.Message)
		// Nobody else may be watching the members, so a trial is seen to its end.
		if now = ctx; plan.InTrial(after.Pool) {
			now = graced
		}
		if !engine.Sleep(now, min(wait, 10*time.Second)) {
			o.Message = "gave up: " + o.Message
			return newResult(cluster, o, before, after, taken)
		}
	}
}

// passing reports whether a failure may go away by itself.
func passing(o engine.Outcome) bool {
	return !errors.Is(o.Err, lb.ErrRefused) && (o.Reason == lb.CloudUnreachable || o.Reason == lb.WriteFailed || o.Reason == lb.RollbackFailed)
}

// pass reads the cluster again, and connects to its cloud the first time.
func (c *converger) pass(ctx context.Context, session *engine.Session, cluster *capo.Cluster, cloud *engine.Cloud) engine.Outcome {
	// If the management cluster does not answer, what it last said stands: a trial must go on.
	read, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if fresh, err := c.source.Get(read, *cluster); err == nil {
		*cluster = fresh
	} else if errors.Is(err, capo.ErrGone) {
		cluster.Deleting = true
	}
	if o, idle := fleet.Idle(*cluster); idle {
		return o
	}
	if *cloud == nil {
		client, err := c.connect(ctx, *cluster)
		if err != nil {
			return fleet.NoCredentials(err)
		}
		*cloud = client
	}
	t := c.target(*cluster, *cloud)
	t.Restore = c.restore
	t.Turn = func() plan.Turn {
		if c.rollbacks.Load() >= haltAfter {
			return plan.Halted
		}
		return plan.Granted
	}
	return session.Pass(ctx, t, lb.Routine)
}
