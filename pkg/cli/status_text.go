package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
)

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
		if remark := s.remark(); remark != "" {
			state += ", " + remark
		}
		if coloured {
			state = "\x1b[" + s.colour() + "m" + state + "\x1b[0m"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Cluster, cmp.Or(s.LoadBalancer.Provider, "-"), probe, timings, healthy, detection, state)
	}
	return table.Flush()
}

func (s status) endpointIs(state recovery.EndpointState) bool {
	return s.Endpoint != nil && s.Endpoint.State == state
}

// remark keeps a state such as Tuned, which is about the monitor, from passing for good health.
func (s status) remark() string {
	switch {
	case s.endpointIs(recovery.Failing):
		return "endpoint failing"
	case len(s.Problems) > 0:
		return "see below"
	case s.endpointIs(recovery.Unknown):
		return "endpoint silent"
	}
	return ""
}

func (s status) colour() string {
	const red, green, yellow = "31", "32", "33"
	switch {
	case s.State == lb.Blocked || s.State == lb.Unknown || s.endpointIs(recovery.Failing) || s.Monitor != nil && 2*s.HealthyMembers <= len(s.Members):
		return red
	case s.State == lb.Tuned && s.HealthyMembers == len(s.Members) && s.remark() == "":
		return green
	}
	return yellow
}

const silenceMeans = "it is down, or there is no route from here"

func printProblems(w io.Writer, statuses []status) {
	gap := "\n"
	for _, s := range statuses {
		if s.State == lb.Blocked || s.State == lb.Unknown {
			fmt.Fprintf(w, "%s%s: %s\n", gap, s.Cluster, s.Message)
			gap = ""
		}
		for _, problem := range s.Problems {
			fmt.Fprintf(w, "%s%s: %s\n", gap, s.Cluster, problem.Message)
			gap = ""
		}
	}
	if slices.ContainsFunc(statuses, func(s status) bool { return s.endpointIs(recovery.Unknown) }) {
		fmt.Fprintf(w, "\nA silent endpoint answered no request: %s. --probe-endpoint=false sends none.\n", silenceMeans)
	}
}

func (s status) printDetail(w io.Writer) error {
	fmt.Fprintln(w)
	s.printHeading(w)
	s.printVerdict(w)
	if !s.read {
		return nil
	}
	for _, problem := range s.Problems {
		fmt.Fprintf(w, "  problem: %s\n", problem.Message)
	}
	switch {
	case s.endpointIs(recovery.Unknown):
		fmt.Fprintf(w, "  note:    the endpoint answered no request: %s\n", silenceMeans)
	case s.Endpoint != nil && !s.toldApart:
		fmt.Fprintln(w, "  note:    the servers could not be told apart by their certificates, so their own answers are not shown")
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nMEMBER\tADDRESS\tSTATUS\tMACHINE\tOWN ANSWER")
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
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", m.Name, m.Address, m.Status, m.Machine, answer)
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
