package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

type checker struct {
	reader
	ignore             []string
	strict, wait       bool
	stableFor, timeout time.Duration
}

// verdict is one round of checks on every cluster.
type verdict struct {
	Passed   bool      `json:"passed"`
	TimedOut bool      `json:"timedOut"`
	Results  []checked `json:"results"`
}

type checked struct {
	Cluster string      `json:"cluster"`
	Source  source      `json:"source"`
	Passed  bool        `json:"passed"`
	Checks  gate.Report `json:"checks"`
	// Error is set if the cluster could not be read.
	Error string `json:"error,omitempty"`
}

func newCheckCommand() *cobra.Command {
	var c checker
	cmd := c.command("check", "Gate a control-plane upgrade on the load balancer's health",
		`  lbhealth check my-cluster --wait --stable-for 30s --timeout 10m
  lbhealth check --os-cloud prod --all --ignore=EndpointReady`, c.run)
	c.bind(cmd)
	f, names := cmd.Flags(), append(gate.Names(), gate.Guarded)
	f.StringSliceVar(&c.ignore, "ignore", nil, "`checks` to skip: "+strings.Join(names, ", "))
	f.BoolVar(&c.strict, "strict", false, "fail on warnings too")
	f.BoolVar(&c.wait, "wait", false, "repeat until the checks have held for --stable-for")
	f.DurationVar(&c.stableFor, "stable-for", 30*time.Second, "how long the checks must hold, with --wait")
	f.DurationVar(&c.timeout, "timeout", 10*time.Minute, "when to give up")
	_ = cmd.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *checker) run(cmd *cobra.Command) error {
	var err error
	if c.ignore, err = gate.ParseIgnore(c.ignore); err != nil {
		return fmt.Errorf("--ignore: %w", err)
	}
	switch {
	case !c.wait && cmd.Flags().Changed("stable-for"):
		return errors.New("--stable-for needs --wait")
	case c.timeout <= 0 || c.stableFor < 0:
		return errors.New("--timeout must be above 0, and --stable-for not below")
	case c.wait && c.stableFor >= c.timeout:
		return fmt.Errorf("--stable-for %s can never be met within --timeout %s", c.stableFor, c.timeout)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
	defer cancel()
	v, err := c.round(ctx)
	expired := errors.Is(ctx.Err(), context.DeadlineExceeded)
	switch {
	case err != nil && expired:
		c.warn(err.Error()) // it tells what did not answer
		v = verdict{TimedOut: true, Results: []checked{}}
	case err != nil:
		return err
	case c.wait:
		v = c.untilStable(ctx, v)
	case expired && !v.Passed:
		v.TimedOut = true
	}
	if err := cmp.Or(cmd.Context().Err(), c.print(cmd.OutOrStdout(), v)); err != nil {
		return err
	}
	switch {
	case v.TimedOut: // before the errors, which the timeout itself may have caused
		return exitNotAsWanted
	case slices.ContainsFunc(v.Results, func(r checked) bool { return r.Error != "" }):
		return exitError
	case !v.Passed:
		return exitNotAsWanted
	}
	return nil
}

// untilStable repeats the checks. A round that cannot be read breaks the streak, not the wait.
func (c *checker) untilStable(ctx context.Context, v verdict) verdict {
	var streak gate.Streak
	for said, problem := "", v.problem(); ; {
		if _, stable := streak.Observe(time.Now(), problem == "", c.stableFor); stable {
			return v
		}
		if news := cmp.Or(problem, fmt.Sprintf("the checks pass; they must hold for %s", c.stableFor)); news != said {
			said = news
			c.progress("%s", news)
		}
		engine.Sleep(ctx, 2*time.Second)
		next, err := c.round(ctx)
		switch {
		case ctx.Err() != nil:
			v.Passed, v.TimedOut = false, true
			return v
		case err != nil:
			problem = err.Error()
		default:
			v, problem = next, next.problem()
		}
	}
}

func (c *checker) round(ctx context.Context) (verdict, error) {
	subjects, err := c.list(ctx)
	if err != nil {
		return verdict{}, err
	}
	if len(subjects) == 0 { // a gate that checked nothing must not open
		return verdict{}, errors.New("there is no cluster to check")
	}
	v := verdict{Results: each(subjects, readers, func(s subject) checked { return c.check(ctx, s) })}
	v.Passed = v.problem() == ""
	return v, nil
}

func (c *checker) check(ctx context.Context, s subject) checked {
	r := c.read(ctx, s)
	if r.source == fromController && r.State == lb.Disabled { // the controller no longer reads its load balancer
		r = c.readLive(ctx, s)
	}
	var answers []lb.Answer
	if !slices.Contains(c.ignore, gate.EndpointReady) && !r.failed() {
		answers = r.sample(ctx, gate.Samples)
	}
	result := checked{Cluster: r.cluster, Source: r.source, Checks: r.report(answers).Under(c.ignore, c.strict)}
	switch {
	case r.failed():
		result.Error = r.Message
	case r.Pool == nil:
		result.Checks = slices.Insert(result.Checks, 0, gate.Result{Name: gate.LoadBalancerActive, Status: gate.Fail, Message: r.Message})
	default:
		result.Passed = result.Checks.Passed()
	}
	return result
}

// problem names the first thing that keeps the gate shut; empty if nothing does.
func (v verdict) problem() string {
	for _, r := range v.Results {
		if r.Error != "" {
			return r.Cluster + ": " + r.Error
		}
		for _, check := range r.Checks {
			if check.Status == gate.Fail {
				return fmt.Sprintf("%s: %s: %s", r.Cluster, check.Name, check.Message)
			}
		}
	}
	return ""
}

func (c *checker) print(w io.Writer, v verdict) error {
	if c.output.structured() {
		return c.output.write(w, v)
	}
	table := newTable(w)
	row := func(cluster, source, check, result, detail string) {
		if c.output.wide() {
			cluster += "\t" + source
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", cluster, check, result, detail)
	}
	if !c.noHeaders {
		row("CLUSTER", "SOURCE", "CHECK", "RESULT", "DETAIL")
	}
	var sources []source
	for _, r := range v.Results {
		sources = append(sources, r.Source)
		if r.Error != "" {
			row(r.Cluster, string(r.Source), "-", "error", r.Error)
		}
		for _, check := range r.Checks {
			row(r.Cluster, string(r.Source), check.Name, string(check.Status), check.Message)
		}
	}
	c.printSources(table, sources)
	switch {
	case v.TimedOut && c.wait:
		fmt.Fprintf(table, "\nTimed out: the checks did not hold for %s within %s.\n", c.stableFor, c.timeout)
	case v.TimedOut:
		fmt.Fprintf(table, "\nTimed out: the checks did not finish within %s.\n", c.timeout)
	}
	return table.Flush()
}
