package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// status is where one cluster stands.
type status struct {
	standing
	Monitor *monitor `json:"monitor"`
	// PredictedDetection is the worst case over the faults that the probe can see; Unseen lists the rest.
	PredictedDetection *float64          `json:"predictedDetectionSeconds"`
	Unseen             []tuning.Fault    `json:"unseenFaults"`
	HealthyMembers     int               `json:"healthyMembers"`
	Members            []member          `json:"members"`
	Origins            map[string]string `json:"origins,omitempty"`

	read   bool
	policy lb.Policy
}

type member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Status  string `json:"status"`
	Drained bool   `json:"drained"`
}

func newStatusCommand() *cobra.Command {
	var j job
	var watch bool
	var interval time.Duration
	cmd := j.command("status", "Show where each cluster stands",
		`  lbhealth status -A --watch
  lbhealth status my-cluster -n team-a`,
		func(cmd *cobra.Command) error {
			if interval < time.Second {
				return errors.New("--interval must be at least 1s")
			}
			if watch {
				return j.watchStatus(cmd.Context(), cmd.OutOrStdout(), interval)
			}
			return j.printStatus(cmd.Context(), cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()))
		})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing the status as it changes")
	cmd.Flags().DurationVar(&interval, "interval", 10*time.Second, "time between readings with --watch")
	return cmd
}

func isTerminal(w io.Writer) bool {
	if watched, ok := w.(*watchedWriter); ok {
		w = watched.Writer
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// watchStatus redraws a terminal, and elsewhere prints each status that differs from the last.
func (j *job) watchStatus(ctx context.Context, w io.Writer, interval time.Duration) error {
	terminal := isTerminal(w) && !j.output.json()
	for last := ""; ; {
		var screen bytes.Buffer
		err := j.printStatus(ctx, &screen, terminal)
		if ctx.Err() != nil {
			break
		}
		if _, said := errors.AsType[exitCode](err); err != nil && !said {
			// What was on the screen is no longer known to be true.
			if message := lb.Printable(err.Error()); j.output.json() {
				_ = writeJSON(&screen, map[string]string{"error": message}) // a buffer takes anything
			} else {
				fmt.Fprintln(&screen, "Error:", message)
			}
		}
		text := screen.String()
		if terminal {
			text = "\x1b[H\x1b[2J" + time.Now().Format(time.TimeOnly) + "\n\n" + text
		}
		if text != last {
			if _, err := io.WriteString(w, text); err != nil {
				return err
			}
		}
		if last = text; !engine.Sleep(ctx, interval) {
			break
		}
	}
	return nil //nolint:nilerr // an interrupt is how a watch ends
}

func (j *job) printStatus(ctx context.Context, w io.Writer, terminal bool) error {
	views, err := j.lookAtAll(ctx)
	if err != nil {
		return err
	}
	statuses := make([]status, len(views))
	for i, v := range views {
		statuses[i] = newStatus(v)
	}
	if j.output.json() {
		err = writeJSON(w, map[string]any{"results": statuses})
	} else if len(statuses) > 0 {
		err = printFleet(w, statuses, terminal && os.Getenv("NO_COLOR") == "")
		if j.targets.filter.Name != "" || j.targets.loadBalancer != "" {
			err = cmp.Or(err, statuses[0].printDetail(w))
		} else {
			printProblems(w, statuses)
		}
	}
	if err == nil && slices.ContainsFunc(statuses, func(s status) bool { return s.failed }) {
		return exitError
	}
	return err
}

func newStatus(v view) status {
	pool := v.Snapshot.Pool
	s := status{
		standing: newStanding(v.cluster, v.Outcome), Monitor: newMonitor(pool.Monitor), HealthyMembers: pool.Count(lb.Member.Healthy),
		Members: []member{}, Unseen: []tuning.Fault{}, Origins: v.Policy.Origins, read: v.Snapshot.ID != "", policy: v.Policy,
	}
	for _, m := range pool.Members {
		address := net.JoinHostPort(m.Address, strconv.Itoa(m.Port))
		s.Members = append(s.Members, member{lb.Printable(m.Name), lb.Printable(address), lb.Printable(string(m.Health)), m.Drained()})
	}
	if pool.Monitor.Working() && v.Policy.Model != "" {
		prediction := tuning.Predict(v.Policy.Model, pool.Monitor.Settings, v.Snapshot.ConnectTimeout)
		if worst := prediction.WorstDetect(); worst != tuning.Never {
			s.PredictedDetection = new(worst.Seconds())
		}
		s.Unseen = slices.DeleteFunc(tuning.Faults(), func(f tuning.Fault) bool { return prediction.Detect[f] != tuning.Never })
	}
	if spec := v.cluster.Spec; spec != nil && spec.Owner != "" && s.Origins != nil {
		s.Origins = maps.Clone(s.Origins)
		s.Origins["timings"] = lb.Printable("the OpenStackCluster, set by " + spec.Owner)
	}
	return s
}

func printFleet(w io.Writer, statuses []status, coloured bool) error {
	table := newTable(w)
	fmt.Fprintln(table, "CLUSTER\tPROVIDER\tPROBE\tTIMINGS\tHEALTHY\tDETECTION\tSTATE")
	for _, s := range statuses {
		probe, timings, healthy, detection := "-", "-", "-", "-"
		if s.read {
			probe, healthy = "none", fmt.Sprintf("%d/%d", s.HealthyMembers, len(s.Members))
		}
		if s.Monitor != nil {
			probe, timings = lb.Printable(s.Monitor.Probe.String()), s.Monitor.Timing.String()
		}
		if s.PredictedDetection != nil {
			if detection = fmt.Sprintf("%gs", *s.PredictedDetection); len(s.Unseen) > 0 {
				detection += " (closed port only)"
			}
		}
		// The state is last, as colour codes would throw a later column out of line.
		state := fmt.Sprintf("%s (%s)", s.State, s.Reason)
		if coloured {
			state = "\x1b[" + s.colour() + "m" + state + "\x1b[0m"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Cluster, cmp.Or(s.LoadBalancer.Provider, "-"), probe, timings, healthy, detection, state)
	}
	return table.Flush()
}

func (s status) colour() string {
	const red, green, yellow = "31", "32", "33"
	switch {
	case s.State == lb.Blocked || s.State == lb.Unknown || s.Monitor != nil && 2*s.HealthyMembers <= len(s.Members):
		return red
	case s.State == lb.Tuned && s.HealthyMembers == len(s.Members):
		return green
	}
	return yellow
}

func printProblems(w io.Writer, statuses []status) {
	gap := "\n"
	for _, s := range statuses {
		if s.State == lb.Blocked || s.State == lb.Unknown {
			fmt.Fprintf(w, "%s%s: %s\n", gap, s.Cluster, s.Message)
			gap = ""
		}
	}
}

func (s status) printDetail(w io.Writer) error {
	fmt.Fprintln(w)
	s.printHeading(w)
	s.printVerdict(w)
	if !s.read {
		return nil
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nMEMBER\tADDRESS\tSTATUS")
	for _, m := range s.Members {
		if m.Drained {
			m.Status += " (drained)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", m.Name, m.Address, m.Status)
	}
	if len(s.Origins) > 0 {
		fmt.Fprintln(table, "\nSETTING\tVALUE\tFROM")
	}
	for _, setting := range settings(s.policy) {
		if origin := s.Origins[setting[0]]; origin != "" {
			fmt.Fprintf(table, "%s\t%s\t%s\n", setting[0], setting[1], lb.Printable(origin))
		}
	}
	return table.Flush()
}

// settings lists a policy's values by config key.
func settings(p lb.Policy) [][2]string {
	shutdown, timings := "unknown", "solved"
	if p.ShutdownDelay != nil {
		shutdown = p.ShutdownDelay.String()
	}
	if p.Timing != nil {
		timings = p.Timing.String()
	}
	return [][2]string{
		{"mode", string(p.Mode)}, {"probe", string(p.Probe)}, {"path", p.Path}, {"expectedCodes", p.ExpectedCodes},
		{"detectWithin", p.DetectWithin.String()}, {"readmitWithin", p.ReadmitWithin.String()}, {"shutdownDelay", shutdown},
		{"timings", timings}, {"poolAlgorithm", cmp.Or(p.PoolAlgorithm, "left alone")}, {"drain", strconv.FormatBool(p.Drain)},
		{"ejectOutliers", strconv.FormatBool(p.EjectOutliers)},
	}
}
