package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// pingAdvice is for clusters that are not known to follow it.
const pingAdvice = "No monitor moves a connection that is already open, so a kubelet waits 45s for an API server that has vanished. " +
	"Unless yours have them, set HTTP2_READ_IDLE_TIMEOUT_SECONDS=10 and HTTP2_PING_TIMEOUT_SECONDS=5 to make that 15s; deploy/kubelet-pings is the patch, and lbhealth doctor shows what else an upgrade needs."

func takesAdvice(r result) bool { return r.read && r.State != lb.Disabled && !r.quickPings }

// previewer is plan, or restore --dry-run.
type previewer struct {
	*job
	verbose, exitCodeWanted bool
}

func newPlanCommand() *cobra.Command {
	p := &previewer{job: &job{}}
	cmd := p.command("plan", "Show what apply would change, and write nothing",
		`  lbhealth plan -A
  lbhealth plan --os-cloud prod --all --exit-code`, p.run)
	cmd.Flags().BoolVar(&p.exitCodeWanted, "exit-code", false, "exit with 2 if apply would change anything")
	cmd.Flags().BoolVarP(&p.verbose, "verbose", "v", false, "list every step of each change")
	return cmd
}

func (p *previewer) run(cmd *cobra.Command) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	subjects, err := p.subjects(ctx, false)
	if err != nil {
		return err
	}
	if p.restore {
		p.warnOfController(subjects)
	}
	results := each(subjects, readers, func(s subject) result { return p.preview(ctx, s) })
	return p.printResults(w, results, func() { p.printText(w, results) }, func(r result) exitCode {
		switch {
		case r.failed || r.State == lb.Blocked:
			return r.exit()
		case p.exitCodeWanted && r.wouldChange():
			return exitNotAsWanted
		}
		return 0
	})
}

func (r result) wouldChange() bool {
	return len(r.Steps) > 0 && r.State != lb.Observing || r.State == lb.Progressing
}

func (p *previewer) preview(ctx context.Context, s subject) result {
	o, preview := p.look(ctx, s.cluster)
	p.warnOfCAPO(o.Snapshot)
	r := newResult(s.cluster, o, o.Snapshot, preview.After, preview.Steps)
	if len(preview.Steps) > 0 && preview.Final.Kind != rule.Settled {
		r.Message += "; " + preview.Final.Message
	}
	r.needsWords = r.failed || preview.Final.Reason != lb.InSync && preview.Final.Reason != lb.Restored || len(preview.Steps) > 0 && r.Before.String() == r.After.String()
	if !p.restore {
		r.Gain = gain(o, preview.After)
	}
	if r.deletesMonitor() && p.objects == nil && !o.Snapshot.HasCAPOName() && r.After != nil {
		p.warn(r.Cluster + ": its monitor would be replaced by one with another id, which Terraform or Heat would take for a deletion")
		r.Advice = append(r.Advice, ownersSettings(r.After.Settings))
	}
	if p.output.structured() && takesAdvice(r) && !p.restore {
		r.Advice = append(r.Advice, pingAdvice)
	}
	if s.guarded() && !p.restore {
		for _, own := range r.settings {
			if theirs := s.object.Setting(own.Name); theirs != "" && theirs != own.Value {
				r.ControllerDiffers = append(r.ControllerDiffers, difference{Setting: own.Name, Controller: theirs, Command: own.Value})
			}
		}
	}
	return r
}

func (r result) deletesMonitor() bool {
	return slices.ContainsFunc(r.Steps, func(s step) bool { return s.Action == lb.DeleteMonitor })
}

// ownersSettings uses Octavia's names, which Terraform and Heat share.
func ownersSettings(s lb.Settings) string {
	settings := fmt.Sprintf("type = %q", s.Type)
	if s.Path != "" {
		settings += fmt.Sprintf(", url_path = %q, expected_codes = %q", s.Path, s.ExpectedCodes)
	}
	return lb.Printable(fmt.Sprintf("If Terraform or Heat manages this monitor, do not apply: they know it by its id, and would fail to create it again. "+
		"Set it there, where it gets no trial: %s, delay = %d, timeout = %d, max_retries = %d, max_retries_down = %d.",
		settings, s.Delay, s.Timeout, s.MaxRetries, s.MaxRetriesDown))
}

func (p *previewer) printText(w io.Writer, results []result) {
	several := len(results) > 1 || len(results) > 0 && (p.targets.allNamespaces || p.targets.all)
	if several && !p.verbose {
		printTable(w, results)
	} else {
		// The monitor's change is shown as a whole. One to a member is a step of its own.
		printEach(w, results, func(s step) bool { return p.verbose || s.Reason == lb.MemberDrained || s.Reason == lb.MemberPutBack })
	}
	if !p.restore && slices.ContainsFunc(results, takesAdvice) {
		fmt.Fprintf(w, "\nAdvice: %s\n", pingAdvice)
	}
	printDifferences(w, results)
	if several {
		fmt.Fprintf(w, "\nSummary: %s\n", summary(results))
	}
}

func printDifferences(w io.Writer, results []result) {
	var notes sharedLines
	for _, r := range results {
		var all []string
		for _, d := range r.ControllerDiffers {
			all = append(all, fmt.Sprintf("%s is %s there, and %s here", d.Setting, d.Controller, d.Command))
		}
		if len(all) > 0 {
			notes.add(strings.Join(all, "; "), r.Cluster)
		}
	}
	for _, line := range notes.lines {
		fmt.Fprintf(w, "\nNote for %s: the controller's settings differ from this plan's: %s. Give its config with --config to see what it will do.\n", notes.whose(line), line)
	}
}

// summary counts the results, as in "80 clusters: 12 to change, 67 unchanged, 1 blocked."
func summary(results []result) string {
	kinds, counts := []string{"to change", "unchanged", "only observed", "paused", "blocked", "not read"}, map[string]int{}
	for _, r := range results {
		switch {
		case r.failed:
			counts["not read"]++
		case r.State == lb.Blocked:
			counts["blocked"]++
		case r.wouldChange():
			counts["to change"]++
		case r.State == lb.Observing:
			counts["only observed"]++
		case r.State == lb.Paused:
			counts["paused"]++
		default:
			counts["unchanged"]++
		}
	}
	var parts []string
	for i, kind := range kinds {
		if i == 0 || counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
		}
	}
	return fmt.Sprintf("%s: %s.", counted(len(results), "cluster"), strings.Join(parts, ", "))
}
