package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

func (c *statusCommand) printFleet(w io.Writer, statuses []status, coloured bool) error {
	table := newTable(w)
	row := func(columns, wide []string, last string) {
		if c.output.wide() {
			columns = append(columns, wide...)
		}
		// The state is last, as colour codes would throw a later column out of line.
		fmt.Fprintln(table, strings.Join(append(columns, last), "\t"))
	}
	if !c.noHeaders {
		row([]string{"CLUSTER", "API", "READY", "PROVIDER", "PROBE", "TIMINGS", "DETECTION"}, []string{"ENDPOINT", "LOAD BALANCER", "SOURCE"}, "STATE")
	}
	for _, s := range statuses {
		state := fmt.Sprintf("%s (%s)", s.State, s.Reason)
		if remark := s.remark(); remark != "" {
			state += ", " + remark
		}
		if s.ReadinessUnseen {
			state += ", readiness unseen"
		}
		if coloured {
			state = "\x1b[" + s.colour() + "m" + state + "\x1b[0m"
		}
		row(s.columns(), []string{cmp.Or(s.address, "-"), cmp.Or(s.LoadBalancer.ID, "-"), string(s.Source)}, state)
	}
	return table.Flush()
}

func (s status) columns() []string {
	probe, timings, healthy, detection := "-", "-", "-", "-"
	if s.read {
		probe, healthy = "none", fmt.Sprintf("%d/%d", s.HealthyMembers, len(s.Members))
	}
	if s.Monitor != nil {
		probe, timings = lb.Printable(s.Monitor.Probe.String()), s.Monitor.Timing.String()
	}
	if s.PredictedDetection != nil {
		detection = fmt.Sprintf("%gs", *s.PredictedDetection)
		if slices.Contains(s.Unseen, tuning.Frozen) {
			detection += " (dead servers only)"
		} else if len(s.Unseen) > 0 {
			detection += " (dead or frozen servers only)"
		}
	}
	return []string{s.Cluster, string(s.API.State), healthy, cmp.Or(s.LoadBalancer.Provider, "-"), probe, timings, detection}
}

// age says how old the monitor and the members' statuses are, if Octavia cannot be read.
func (s status) age() string {
	if s.LastRead.IsZero() {
		return ""
	}
	return "last read " + duration.HumanDuration(time.Since(s.LastRead)) + " ago"
}

func (s status) apiTrouble() string {
	return fmt.Sprintf("the API is %s: %s", s.API.State, s.API.Message)
}

func (s status) endpointIs(state recovery.EndpointState) bool {
	return s.Endpoint != nil && s.Endpoint.State == state
}

func (s status) endpointSilent() bool {
	return s.endpointIs(recovery.Unknown) && s.Endpoint.Served == 0
}

// remark keeps a state such as Tuned, which is about the monitor, from passing for good health.
func (s status) remark() string {
	switch {
	case s.age() != "":
		return s.age()
	case s.endpointIs(recovery.Failing):
		return "endpoint failing"
	case len(s.Problems) > 0:
		return "see below"
	case s.endpointSilent():
		return "endpoint silent"
	}
	return ""
}

func (s status) colour() string {
	const red, green, yellow = "31", "32", "33"
	switch {
	case s.severity() >= grave:
		return red
	case s.severity() == fine && s.remark() == "" && (s.State == lb.Tuned || s.State == lb.Fallback):
		return green
	}
	return yellow
}

const silenceMeans = "it is down, or there is no route from here"

// printProblems explains the rows. A problem that several clusters have, such as a stopped controller, is given once.
func (c *statusCommand) printProblems(w io.Writer, statuses []status) {
	var said sharedLines
	for _, s := range statuses {
		if s.API.State.Troubled() {
			said.add(s.apiTrouble(), s.Cluster)
		}
	}
	for _, s := range statuses {
		if s.State == lb.Blocked || s.State == lb.Unknown || c.problemsOnly && s.State != lb.Tuned {
			said.add(s.Message, s.Cluster)
		}
		for _, problem := range s.Problems {
			said.add(problem.Message, s.Cluster)
		}
	}
	if len(said.lines) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range said.lines {
		fmt.Fprintf(w, "%s: %s\n", said.whose(line), line)
	}
	if slices.ContainsFunc(statuses, status.endpointSilent) {
		fmt.Fprintf(w, "\nA silent endpoint answered no request: %s. --probe-endpoint=false sends none.\n", silenceMeans)
	}
}

func (s status) printDetail(w io.Writer) error {
	fmt.Fprintln(w)
	s.printHeading(w)
	fmt.Fprintf(w, "  api:     %s\n", strings.TrimSuffix(string(s.API.State)+": "+s.API.Message, ": "))
	s.printVerdict(w)
	for _, problem := range s.Problems {
		fmt.Fprintf(w, "  problem: %s\n", problem.Message)
	}
	if !s.read {
		return nil
	}
	if s.age() != "" {
		fmt.Fprintf(w, "  note:    the monitor and each STATUS are as %s\n", s.age())
	}
	if s.ReadinessUnseen {
		fmt.Fprintf(w, "  note:    %s\n", s.whyUnseen)
	}
	switch {
	case s.endpointSilent():
		fmt.Fprintf(w, "  note:    the endpoint answered no request: %s\n", silenceMeans)
	case s.Endpoint != nil && !s.toldApart:
		fmt.Fprintln(w, "  note:    the servers could not be told apart by their certificates, so their own answers are not shown")
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nMACHINE\tADDRESS\tSTATUS\tOWN ANSWER")
	for _, m := range s.Members {
		if m.Drained {
			m.Status += " (drained)"
		} else if m.SetAside {
			m.Status += " (set aside)"
		} else if m.Returning {
			m.Status += " (returning)"
		}
		answer := "-"
		if s.toldApart {
			answer = m.Answer.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", m.Machine, m.Address, m.Status, answer)
	}
	if len(s.Recoveries) > 0 {
		fmt.Fprintln(table, "\nRECOVERED EARLIER\tAT\tAFTER")
	}
	for _, r := range s.Recoveries {
		fmt.Fprintf(table, "%s\t%s\t%gs\n", cmp.Or(r.Machine, "the "+string(r.Kind)), r.EndedAt.UTC().Format(time.RFC3339), r.Seconds)
	}
	if len(s.Origins) > 0 {
		fmt.Fprintln(table, "\nSETTING\tVALUE\tFROM")
	}
	for _, setting := range s.settings {
		if setting.From != "" {
			fmt.Fprintf(table, "%s\t%s\t%s\n", setting.Name, setting.Value, setting.From)
		}
	}
	return table.Flush()
}
