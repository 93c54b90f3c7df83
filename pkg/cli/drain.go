package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// drainer only annotates a Machine, and waits. The controller does the drain, under all its guards.
type drainer struct {
	job
	machine string
	undo    bool
	timeout time.Duration
}

func newDrainCommand() *cobra.Command {
	var d drainer
	cmd := &cobra.Command{
		Use: "drain MACHINE", Short: "Take a control-plane Machine's API server out of rotation, for maintenance",
		Example: `  lbhealth drain my-cluster-control-plane-x7k2p -n team-a
  lbhealth drain my-cluster-control-plane-x7k2p -n team-a --undo`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), refuseBlankName), ValidArgsFunction: completing(d.machineNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := d.prepare(cmd, nil); err != nil {
				return err
			}
			d.machine = args[0]
			return d.run(cmd)
		},
	}
	d.targets.bind(cmd)
	forObjectsOnly(cmd, "all-namespaces", "selector", "cluster-selector", "watch-filter")
	cmd.Flags().BoolVar(&d.undo, "undo", false, "put it back in rotation")
	cmd.Flags().DurationVar(&d.timeout, "timeout", 2*time.Minute, "how long to wait for the controller")
	return cmd
}

func (d *drainer) machineNames(ctx context.Context, cmd *cobra.Command) (names []string, err error) {
	if err := d.prepare(cmd, nil); err != nil {
		return nil, err
	}
	clusters, err := d.source.List(ctx)
	for _, c := range clusters {
		for _, m := range c.Machines {
			names = append(names, m.Name)
		}
	}
	return names, err
}

func (d *drainer) run(cmd *cobra.Command) error {
	if d.timeout <= 0 {
		return errors.New("--timeout must be above 0")
	}
	ctx := cmd.Context()
	s, err := d.findCluster(ctx)
	if err != nil {
		return err
	}
	if why := whyNobodyDrains(s); why != "" && !d.undo {
		return fmt.Errorf("%s: %s; the Machine is left as it is", fleet.Name(s.cluster), why)
	}
	if err := d.source.(fleet.Kubernetes).SetMaintenance(ctx, s.cluster.Namespace, d.machine, !d.undo); err != nil {
		return err
	}
	if awaited := d.await(ctx); awaited != "" {
		fmt.Fprintf(d.stderr, "Gave up: %s. The controller goes on trying; `lbhealth status %s` may say more.\n", lb.Printable(awaited), s.cluster.Name)
		return cmp.Or[error](ctx.Err(), exitNotAsWanted)
	}
	outcome := "gets no new connections. Those that are open stay; use --undo when you are done"
	if d.undo {
		outcome = "is back in rotation"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Machine %s %s.\n", d.machine, outcome)
	return nil
}

func (d *drainer) findCluster(ctx context.Context) (subject, error) {
	subjects, err := d.subjects(ctx, false)
	if err != nil {
		return subject{}, err
	}
	for _, s := range subjects {
		if slices.ContainsFunc(s.cluster.Machines, func(m lb.Machine) bool { return m.Name == d.machine }) {
			d.targets.names = []string{s.cluster.Name}
			return s, nil
		}
	}
	return subject{}, fmt.Errorf("namespace %q has no control-plane Machine %q behind a load balancer that CAPO manages", d.targets.filter.Namespace, d.machine)
}

// whyNobodyDrains is empty if a controller would act on the annotation.
func whyNobodyDrains(s subject) string {
	switch {
	case s.object == nil:
		return "no controller follows the cluster"
	case !s.guarded():
		return s.guard.Message
	case s.object.State == lb.Unknown || s.object.State == lb.Paused:
		return s.object.Message
	case s.object.State == lb.Observing || s.object.State == lb.Disabled:
		return "lbhealth does not manage this load balancer; annotate the Cluster with lbhealth/mode=enforce"
	case s.object.Setting("drain") != "true":
		return "draining is turned off; set drain: true in the config"
	}
	return ""
}

// await returns what it is still waiting for when time is up, or "".
func (d *drainer) await(ctx context.Context) (awaited string) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	for awaited = "the management cluster has not answered"; ; engine.Sleep(ctx, time.Second) {
		next := d.stillToHappen(ctx)
		if ctx.Err() != nil {
			return awaited
		}
		if next == "" {
			return ""
		}
		if next != awaited {
			d.progress("%s", next)
		}
		awaited = next
	}
}

func (d *drainer) stillToHappen(ctx context.Context) string {
	s, err := d.findCluster(ctx)
	switch {
	case err != nil:
		return err.Error()
	case !s.guarded() || s.object.State == lb.Unknown:
		return whyNobodyDrains(s)
	}
	r := reading{Status: *s.object}
	i := slices.IndexFunc(r.Members, func(m health.Member) bool { return m.Machine == d.machine })
	unprovisioned := func(c gate.Result) bool { return c.Name == gate.LoadBalancerActive && c.Status == gate.Fail }
	switch {
	case i < 0:
		return "the pool has no member for the Machine"
	case d.undo && (r.Members[i].Drained || r.Members[i].Returning):
		return "waiting for the controller to put the member back"
	case !d.undo && !r.Members[i].Drained:
		return "waiting for the controller to drain the member, which it does only while another server is known to serve"
	case slices.ContainsFunc(r.Checks, unprovisioned):
		return "waiting for Octavia to carry out the change"
	case !d.undo && len(r.LivePool().MembersAnswering(r.sample(ctx, gate.Samples/2))[r.Members[i].ID]) > 0:
		return "new connections still reach the server"
	}
	return ""
}
