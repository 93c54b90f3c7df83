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

	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/needs"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

type doctor struct {
	reader
	ignore     []string
	patch      bool
	agentImage string
}

// diagnosis is what one cluster has and lacks.
type diagnosis struct {
	Cluster string       `json:"cluster"`
	Source  source       `json:"source"`
	Needs   []needs.Need `json:"needs"`
	// Notes are about what troubles clients at any time, and not in an upgrade. They do not change the exit code.
	Notes []string `json:"notes,omitempty"`
	// Error is set if the load balancer could not be read. What the objects show still stands.
	Error string `json:"error,omitempty"`
}

func (d diagnosis) lacks(name string) bool {
	return slices.ContainsFunc(d.Needs, func(n needs.Need) bool { return n.Name == name && n.Status == lb.Missing })
}

// wanted returns the value that would meet a need, or "" if it is met.
func (d diagnosis) wanted(name string) string {
	for _, need := range d.Needs {
		if need.Name == name {
			return need.Wanted
		}
	}
	return ""
}

func newDoctorCommand() *cobra.Command {
	var d doctor
	cmd := d.command("doctor", "Show what each cluster lacks for a quiet control-plane upgrade",
		`  lbhealth doctor -A
  lbhealth doctor my-cluster -n team-a --patch`, d.run)
	d.bind(cmd)
	f := cmd.Flags()
	f.StringSliceVar(&d.ignore, "ignore", nil, "`needs` to leave out: "+strings.Join(needs.Names(), ", "))
	f.BoolVar(&d.patch, "patch", false, "print the kubectl commands that give one cluster what it lacks; with -o yaml, the patches for a Kustomization")
	f.StringVar(&d.agentImage, "agent-image", "", "with --patch, also print the agent's ClusterResourceSet, with this `image`, if the namespace has none")
	_ = cmd.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(needs.Names(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (d *doctor) run(cmd *cobra.Command) error {
	for _, name := range d.ignore {
		if !slices.ContainsFunc(needs.Names(), func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) }) {
			return fmt.Errorf("--ignore: %q is none of %s", name, strings.Join(needs.Names(), ", "))
		}
	}
	if d.agentImage != "" && !d.patch {
		return errors.New("--agent-image needs --patch")
	}
	ctx := cmd.Context()
	subjects, err := d.list(ctx)
	switch {
	case err != nil:
		return err
	case d.patch:
		return d.printRemedy(cmd, subjects)
	case len(subjects) == 0: // a gate that checked nothing must not open
		return errors.New("there is no cluster to look at")
	}
	all := each(subjects, readers, func(s subject) diagnosis { return d.diagnose(ctx, s) })
	if err := cmp.Or(ctx.Err(), d.print(cmd.OutOrStdout(), all)); err != nil {
		return err
	}
	var code error
	for _, one := range all {
		if one.Error != "" {
			fmt.Fprintf(d.stderr, "Error: %s: %s\n", one.Cluster, one.Error)
			code = exitError
		} else if code == nil && slices.ContainsFunc(needs.Names(), one.lacks) {
			code = exitNotAsWanted
		}
	}
	return code
}

func (d *doctor) ignores(name string) bool {
	return slices.ContainsFunc(d.ignore, func(ignored string) bool { return strings.EqualFold(strings.TrimSpace(ignored), name) })
}

func (d *doctor) diagnose(ctx context.Context, s subject) diagnosis {
	result := diagnosis{Cluster: fleet.Name(s.cluster), Source: fromController}
	switch {
	case d.trusts(s) && len(s.object.Needs) > 0:
		result.Needs, result.Notes = slices.Clone(s.object.Needs), notesOn(s.object.LoadBalancer)
		if s.object.State == lb.Unknown {
			result.Error = s.object.Message
		}
	case s.hidden != nil:
		result.Source, result.Needs, result.Error = fromCloud, []needs.Need{}, d.readLive(ctx, s).Message
	default:
		result = d.diagnoseLive(ctx, s)
	}
	result.Needs = slices.DeleteFunc(result.Needs, func(n needs.Need) bool { return d.ignores(n.Name) })
	return result
}

func notesOn(l health.LoadBalancer) []string {
	if idle := time.Duration(l.IdleTimeoutSeconds) * time.Second; idle == 0 || idle > lb.DefaultIdleTimeout {
		return nil
	}
	return []string{fmt.Sprintf("the load balancer ends kubectl logs -f, exec and port-forward after %ds of quiet; to allow longer, set idleTimeout in the config", l.IdleTimeoutSeconds)}
}

// diagnoseLive reads the cloud, and sends a few requests to the endpoint.
func (d *doctor) diagnoseLive(ctx context.Context, s subject) diagnosis {
	result := diagnosis{Cluster: fleet.Name(s.cluster), Source: fromCloud}
	report, _ := d.look(ctx, s.cluster)
	if report.State == lb.Unknown {
		result.Error = report.Message
	}
	live := reading{Status: health.Describe(health.Reading{Cluster: s.cluster, Report: report})}
	answers := live.sample(ctx, rule.SmallSample)
	answered := func(status int) bool {
		return slices.ContainsFunc(answers, func(a lb.Answer) bool { return a.Status == status })
	}
	report.Setup = s.cluster.Setup
	in := report.Needs()
	in.Open, in.Hardened = answered(lb.StatusOK), in.Hardened || s.cluster.AnonymousOff || answered(lb.StatusUnauthorized)
	result.Needs, result.Notes = needs.Evaluate(in), notesOn(live.LoadBalancer)
	for i, need := range result.Needs {
		result.Needs[i].Finding = d.seenFromHere(s, need, answers)
	}
	return result
}

// seenFromHere corrects the needs that are about the controller, for a reading that is not the controller's.
func (d *doctor) seenFromHere(s subject, need needs.Need, answers []lb.Answer) lb.Finding {
	switch {
	case need.Name == needs.Route && slices.ContainsFunc(answers, lb.Answer.HasStatus):
		return lb.Finding{Status: lb.Present, Message: "the API endpoint answers this machine"}
	case need.Name == needs.Route || need.Status == "":
		return lb.Finding{Status: lb.Unseen, Message: "the API endpoint does not answer this machine"}
	case need.Name != needs.Monitor || need.Status != lb.Present || s.guarded():
		return need.Finding
	case d.objects == nil:
		return lb.Finding{Status: lb.Unseen, Message: "the monitor is as wanted, but only the management cluster shows whether a controller drains"}
	}
	return lb.Finding{Status: lb.Missing, Message: "the monitor is as wanted, but no controller with --leader-elect is running to drain departing Machines"}
}

func (d *doctor) print(w io.Writer, all []diagnosis) error {
	if d.output.structured() {
		return d.output.write(w, map[string]any{"results": all})
	}
	table, names := newTable(w), slices.DeleteFunc(needs.Names(), d.ignores)
	row := func(cluster string, from source, cells []string) {
		if d.output.wide() {
			cells = append(cells, string(from))
		}
		fmt.Fprintln(table, strings.Join(append([]string{cluster}, cells...), "\t"))
	}
	if !d.noHeaders {
		headings := strings.ToUpper(strings.Replace(strings.Join(names, " "), needs.ShutdownDelay, "Shutdown-Delay", 1))
		row("CLUSTER", "SOURCE", strings.Fields(headings))
	}
	var details sharedLines
	var sources []source
	for _, one := range all {
		cells := slices.Repeat([]string{string(lb.Unseen)}, len(names))
		for _, need := range one.Needs {
			if column := slices.Index(names, need.Name); column >= 0 {
				cells[column] = lb.Printable(string(need.Status))
			}
			if need.Status != lb.Present {
				details.add(lb.Printable(fmt.Sprintf("%s is %s: %s", need.Name, need.Status, need.Message)), one.Cluster)
			}
		}
		for _, note := range one.Notes {
			details.add(note, one.Cluster)
		}
		row(one.Cluster, one.Source, cells)
		sources = append(sources, one.Source)
	}
	if err := table.Flush(); err != nil || d.noHeaders {
		return err
	}
	if len(details.lines) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range details.lines {
		fmt.Fprintf(w, "%s: %s\n", details.whose(line), line)
	}
	patchable := func(one diagnosis) bool {
		return slices.ContainsFunc([]string{needs.Readyz, needs.ShutdownDelay, needs.Agent, needs.Pings}, one.lacks)
	}
	if d.objects != nil && slices.ContainsFunc(all, patchable) {
		fmt.Fprintln(w, "\nTo print the changes for one cluster: lbhealth doctor CLUSTER -n NAMESPACE --patch")
	}
	d.printSources(w, sources)
	return nil
}
