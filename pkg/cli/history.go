package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

type historian struct{ job }

// history is one cluster's incidents, newest first.
type history struct {
	Cluster   string              `json:"cluster"`
	Incidents []incident.Incident `json:"incidents"`
}

func newHistoryCommand() *cobra.Command {
	var h historian
	cmd := h.command("history", "Tell each cluster's last incidents, and what lbhealth has gained",
		`  lbhealth history my-cluster -n team-a
  lbhealth history -A`, h.run)
	forObjectsOnly(cmd)
	return cmd
}

func (h *historian) run(cmd *cobra.Command) error {
	subjects, err := h.subjects(cmd.Context(), true)
	if err != nil {
		return err
	}
	histories, all := []history{}, []incident.Incident{}
	for _, s := range subjects {
		switch {
		case s.object != nil:
			histories = append(histories, history{fleet.Name(s.cluster), append([]incident.Incident{}, s.object.Incidents...)})
			all = append(all, s.object.Incidents...)
			if !s.guarded() {
				h.warn(s.guard.Message + ", so recent incidents may be missing")
			}
		case len(h.targets.names) > 0:
			return errors.New(fleet.Name(s.cluster) + " has no status object, which is where the controller keeps its incidents; is the controller running?")
		}
	}
	w, comparison := cmd.OutOrStdout(), incident.Compare(all)
	switch {
	case h.output.structured():
		return h.output.write(w, map[string]any{"results": histories, "comparison": comparison})
	case len(all) == 0:
		fmt.Fprintf(w, "No incidents in %s.\n", counted(len(histories), "cluster"))
		return nil
	case len(h.targets.names) > 0:
		printStories(w, histories)
		return nil
	}
	return cmp.Or(printIncidents(w, histories), printComparison(w, comparison))
}

func printStories(w io.Writer, histories []history) {
	separator := ""
	for _, h := range histories {
		for _, i := range h.Incidents {
			fmt.Fprintf(w, "%s%s, from %s: at its worst the API was %s (mode %s)\n", separator, h.Cluster, lb.Timestamp(i.Start.Time), i.API, i.Mode)
			fmt.Fprintf(w, "  cause:     %s\n  machines:  %s\n", i.Cause, machinesOf(i))
			if !i.DownAt.IsZero() {
				fmt.Fprintf(w, "  down at:   %s\n", lb.Timestamp(i.DownAt.Time))
			}
			for _, a := range i.Actions {
				fmt.Fprintf(w, "  %-10s %s\n", "+"+between(i.Start.Time, a.At.Time)+":", a.Message)
			}
			lost := "not known, as lbhealth had no route to the endpoint"
			if i.LostSeconds != nil {
				lost = inSeconds(i.LostSeconds) + " of new connections"
				if i.Lasts() {
					lost = "at least " + lost + " so far"
				}
			}
			if i.InRotationSeconds != nil {
				lost += "; a failing server stayed in rotation for " + inSeconds(i.InRotationSeconds)
			}
			end := "not yet"
			if !i.Lasts() {
				end = lb.Timestamp(i.End.Time) + ", after " + between(i.Start.Time, i.End.Time)
			}
			if i.Interrupted {
				end += "; no controller watched a part of it"
			}
			fmt.Fprintf(w, "  lost:      %s\n  end:       %s\n", lost, end)
			separator = "\n"
		}
	}
}

// printIncidents lists those of all clusters together, oldest first, so that the latest stay on the screen.
func printIncidents(w io.Writer, histories []history) error {
	type row struct {
		cluster string
		incident.Incident
	}
	var rows []row
	for _, h := range histories {
		for _, i := range h.Incidents {
			rows = append(rows, row{h.Cluster, i})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.Start.Compare(b.Start.Time) })
	table := newTable(w)
	fmt.Fprintln(table, "CLUSTER\tSTART\tLASTED\tAPI\tLOST\tMODE\tMACHINES\tCAUSE")
	for _, r := range rows {
		lasted := "goes on"
		if !r.Lasts() {
			lasted = between(r.Start.Time, r.End.Time)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			r.cluster, lb.Timestamp(r.Start.Time), lasted, r.API, inSeconds(r.LostSeconds), r.Mode, machinesOf(r.Incident), r.Cause)
	}
	return table.Flush()
}

func printComparison(w io.Writer, outcomes []incident.Outcome) error {
	table := newTable(w)
	fmt.Fprintln(table, "\nDid it help? The medians of the incidents in which a server failed while another was well:\n\nMODE\tINCIDENTS\tIN ROTATION\tLOST")
	for _, o := range outcomes {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", o.Mode, o.Incidents, inSeconds(o.InRotationSeconds), inSeconds(o.LostSeconds))
	}
	return table.Flush()
}

func machinesOf(i incident.Incident) string { return cmp.Or(strings.Join(i.Machines, ", "), "-") }

func between(from, until time.Time) string {
	return max(0, until.Sub(from)).Round(time.Second).String()
}

func inSeconds(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return fmt.Sprintf("%gs", *seconds)
}
