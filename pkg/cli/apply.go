package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/rollout"
)

const (
	// A failed reconcile is repeated this often, as a lost reply or a 5xx may be a one-off.
	maxRepeats = 3
	// trialGrace is how long a trial may go on after an interrupt or the timeout.
	trialGrace = 3 * time.Minute
)

// converger is apply, or restore.
type converger struct {
	job
	dryRun, verbose bool
	timeout         time.Duration
	atOnce          int
	rollout         *rollout.Rollout
}

func newApplyCommand() *cobra.Command {
	c := &converger{}
	cmd := c.bind("apply", "Bring load balancers to the computed monitor",
		`  lbhealth apply my-cluster -n team-a
  lbhealth apply --os-cloud prod --load-balancer k8s-clusterapi-cluster-default-demo-kubeapi`)
	cmd.Flags().BoolVar(&c.targets.plan.Retry, "retry", false, "try the HTTPS probe again although it was withdrawn recently; beside a controller, use the annotation lbhealth/retry")
	return cmd
}

func newRestoreCommand() *cobra.Command {
	c := &converger{job: job{restore: true}}
	cmd := c.bind("restore", "Bring back the original settings, and remove lbhealth's tags",
		`  lbhealth restore -A
  lbhealth restore --os-cloud prod --all --dry-run`)
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the steps, and write nothing")
	return cmd
}

func (c *converger) bind(name, short, example string) *cobra.Command {
	cmd := c.command(name, short, example, c.run)
	cmd.Flags().DurationVar(&c.timeout, "timeout", 10*time.Minute, "the longest to spend on each load balancer")
	cmd.Flags().IntVar(&c.atOnce, "max-trials", 3, "how many load balancers to change at a time")
	cmd.Flags().BoolVarP(&c.verbose, "verbose", "v", false, "show every step and wait of each change")
	return cmd
}

func (c *converger) run(cmd *cobra.Command) error {
	if c.timeout <= 0 || c.atOnce < 1 {
		return errors.New("--timeout and --max-trials must be above 0")
	}
	if c.dryRun {
		return (&previewer{job: &c.job, verbose: true}).run(cmd)
	}
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	subjects, err := c.subjects(ctx, false)
	if err != nil {
		return err
	}
	c.warnOfController(subjects)
	c.rollout = rollout.New(c.atOnce)
	finished := c.announceStop(ctx)
	results := each(subjects, c.atOnce, func(s subject) result { return c.converge(ctx, s.cluster, len(subjects) > 1) })
	finished()
	printText := func() { printEach(w, results, func(step) bool { return false }) } // the progress lines had the steps
	return c.printResults(w, results, printText, func(r result) exitCode {
		wentBack := slices.Contains([]lb.Reason{lb.TrialFailed, lb.FailedOpen, lb.ReadyMemberFailing, lb.SwapInterrupted, lb.RolloutHalted, lb.ProviderLacksHTTPS}, r.Reason)
		if !r.failed && (wentBack || r.Reason == lb.ClusterPaused) {
			return exitNotAsWanted
		}
		return r.exit()
	})
}

// announceStop tells the user, when ctx ends, why the command has not stopped yet.
// Once finished has returned it says nothing, so the results and any error come last.
func (c *converger) announceStop(ctx context.Context) (finished func()) {
	announced := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(announced)
		c.progress("stopping once no swap or trial is under way; interrupt again to quit now")
	})
	return func() {
		if !cancel() {
			<-announced
		}
	}
}

// conversion is one cluster's way through apply or restore.
type conversion struct {
	*converger
	cluster capo.Cluster
	// prefix names the cluster in progress lines, where there are several.
	prefix, said string
	// changing is set once the start of a change has been told.
	changing bool

	session *engine.Session
	client  *octavia.Client
	ticket  *rollout.Ticket

	before, after lb.Snapshot
	// taken holds the steps whose effect has been seen.
	taken []rule.Decision
}

// converge reconciles one cluster until there is nothing to wait for.
func (c *converger) converge(ctx context.Context, cluster capo.Cluster, named bool) result {
	v := &conversion{converger: c, cluster: cluster, session: c.session(), ticket: c.rollout.Join(cluster.Namespace, func() {})}
	defer v.ticket.Leave()
	if named {
		v.prefix = fleet.Name(cluster) + ": "
	}
	v.session.OnObservation, v.session.OnReply = v.observed, v.replied
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	o := v.reconcileUntilSettled(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && o.Err != nil && o.Reason != lb.RollbackFailed {
		// The request failed only because the time was up.
		o.State, o.Reason, o.Err = lb.Progressing, lb.ChangesNeeded, nil
		o.Message = fmt.Sprintf("gave up after --timeout %s: %s", c.timeout, o.Message)
	}
	return newResult(v.cluster, o, v.before, v.after, v.taken)
}

func (v *conversion) reconcileUntilSettled(ctx context.Context) engine.Report {
	graced, endGrace := engine.WithGrace(ctx, trialGrace)
	defer endGrace()
	for repeats, now := 0, ctx; ; {
		o := v.reconcile(now)
		v.ticket.Concluded(o)
		wait := cmp.Or(o.After, time.Second)
		switch {
		case o.Err != nil && repeats < maxRepeats && isTransient(o):
			repeats++
			wait = time.Duration(repeats) * time.Second
		case o.State != lb.Progressing || o.Reason == lb.ClusterProvisioning:
			return o
		default:
			repeats = 0
		}
		v.sayStep(o.Reason, o.Message)
		// Nobody else may be watching the members, so a swap is seen to its end.
		now = ctx
		if v.after.ID != "" && (record.InTrial(v.after.Pool) || o.MidSwap || o.Reason == lb.RollbackFailed) {
			now = graced
		}
		if !engine.Sleep(now, min(wait, 10*time.Second)) {
			o.Message = "gave up: " + o.Message
			return o
		}
	}
}

// isTransient reports whether a failure may go away by itself.
func isTransient(o engine.Report) bool {
	return !errors.Is(o.Err, lb.ErrRefused) && (o.Reason == lb.CloudUnreachable || o.Reason == lb.WriteFailed || o.Reason == lb.RollbackFailed)
}

// reconcile reads the cluster again, and connects to its cloud the first time.
func (v *conversion) reconcile(ctx context.Context) engine.Report {
	// If the management cluster does not answer, what it last said stands: a trial must go on.
	read, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if fresh, err := v.source.Get(read, v.cluster); err == nil {
		v.cluster = fresh
	} else if errors.Is(err, capo.ErrGone) {
		v.cluster.Deleting = true
	}
	if o, idle := fleet.Idle(v.cluster); idle {
		return o
	}
	if v.client == nil {
		client, err := v.connect(ctx, v.cluster)
		if err != nil {
			return fleet.NoCredentials(err)
		}
		v.client = client
	}
	t := v.target(v.cluster, v.client)
	v.ticket.Stage(&t, v.client.Place())
	return v.session.Reconcile(ctx, t, lb.Routine)
}

func (v *conversion) replied(d rule.Decision, err error) {
	if err != nil {
		v.say(fmt.Sprintf("could not %s: %v", d.Message, err))
		return
	}
	if (d.Step.Intent == lb.CheckProbe || d.Step.Intent.Info().OpensSwap) && !v.verbose {
		v.sayStep(d.Reason, "change the monitor's probe, once the new one has been proved without traffic; that takes about a minute")
	}
	v.sayStep(d.Reason, d.Message)
}

// sayStep tells only the first of a change's steps and waits, unless all are wanted.
func (v *conversion) sayStep(reason lb.Reason, message string) {
	if v.verbose || !reason.Routine() || !v.changing {
		v.say(message)
	}
	v.changing = v.changing || reason.Routine()
}

func (v *conversion) observed(s lb.Snapshot, changes []engine.Change) {
	v.after = s
	if v.before.ID == "" {
		v.before = s
		v.warnOfCAPO(s)
	}
	v.ticket.Observed(s, changes)
	for _, change := range changes {
		if change.Step.Intent != lb.NoIntent {
			v.taken = append(v.taken, rule.Decision{Reason: change.Reason, Message: change.Message, Step: change.Step})
		}
	}
}

// say writes a progress line, unless it repeats the last.
func (v *conversion) say(message string) {
	if message != v.said {
		v.said = message
		v.progress("%s%s", v.prefix, message)
	}
}
