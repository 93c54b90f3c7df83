package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// standing opens every command's JSON for one cluster.
type standing struct {
	Cluster      string       `json:"cluster"`
	LoadBalancer loadBalancer `json:"loadBalancer"`
	State        lb.State     `json:"state"`
	Reason       lb.Reason    `json:"reason"`
	Message      string       `json:"message"`
	Advice       []string     `json:"advice,omitempty"`
	// SpecYAML is what the owner of the timings would have to commit.
	SpecYAML string `json:"specYAML,omitempty"`

	failed bool
}

type loadBalancer struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Provider string `json:"provider"`
}

func newStanding(c capo.Cluster, o engine.Outcome) standing {
	s := standing{
		Cluster: fleet.Name(c), State: o.State, Reason: o.Reason, Message: o.Message, failed: o.Err != nil,
		LoadBalancer: loadBalancer{lb.Printable(c.LoadBalancerID), lb.Printable(o.Snapshot.Name), lb.Printable(o.Snapshot.Provider)},
	}
	if o.State == lb.Disabled {
		return s
	}
	s.Advice = o.Solution.Advice
	if want := o.Solution.Timing; c.Spec != nil && c.Spec.Owner != "" && want != (lb.Timing{}) && want != c.Spec.Timing {
		s.SpecYAML = c.SpecYAML(want)
	}
	return s
}

func (s standing) printHeading(w io.Writer) {
	if l := s.LoadBalancer; l.Provider != "" {
		fmt.Fprintf(w, "%s (%s, %s)\n", s.Cluster, l.Provider, l.ID)
	} else {
		fmt.Fprintln(w, s.Cluster)
	}
}

func (s standing) printVerdict(w io.Writer) {
	fmt.Fprintf(w, "  state:   %s (%s): %s\n", s.State, s.Reason, s.Message)
	for _, advice := range s.Advice {
		fmt.Fprintf(w, "  advice:  %s\n", advice)
	}
	if s.SpecYAML != "" {
		fmt.Fprintf(w, "  To adopt the recommended timings, commit this where the OpenStackCluster comes from:\n\n    %s\n",
			strings.ReplaceAll(strings.TrimSpace(s.SpecYAML), "\n", "\n    "))
	}
}

// monitor is nil in JSON where the pool has none, or could not be read.
type monitor struct {
	lb.Settings
	Enabled bool `json:"enabled"`

	text string
}

func newMonitor(m *lb.Monitor) *monitor {
	if m == nil {
		return nil
	}
	return &monitor{m.Settings, !m.Disabled, lb.Printable(m.String())}
}

func (m *monitor) String() string {
	if m == nil {
		return "no monitor"
	}
	return m.text
}

// result is what plan, apply or restore made of one cluster.
type result struct {
	standing
	Before *monitor `json:"before"`
	After  *monitor `json:"after"`
	Steps  []step   `json:"steps"`

	read bool
}

type step struct {
	Action  lb.Action `json:"action"`
	Reason  lb.Reason `json:"reason"`
	Summary string    `json:"summary"`
}

func newResult(c capo.Cluster, o engine.Outcome, before, after lb.Snapshot, taken []plan.Decision) result {
	r := result{newStanding(c, o), newMonitor(before.Pool.Monitor), newMonitor(after.Pool.Monitor), []step{}, after.ID != ""}
	for _, d := range taken {
		r.Steps = append(r.Steps, step{d.Step.Action, d.Reason, d.Message})
	}
	return r
}

// exit returns the code that this result calls for.
func (r result) exit() exitCode {
	switch {
	case r.failed:
		return exitError
	case r.State == lb.Blocked, r.State == lb.Progressing:
		return exitNotAsWanted
	}
	return 0
}

// printResults returns the gravest of the results' codes; an error outranks the rest.
func (j *job) printResults(w io.Writer, results []result, withSteps bool, exit func(result) exitCode) error {
	if j.output.json() {
		if err := writeJSON(w, map[string]any{"results": results}); err != nil {
			return err
		}
	}
	var code exitCode
	for i, r := range results {
		if c := exit(r); c != 0 && code != exitError {
			code = c
		}
		if r.failed {
			fmt.Fprintf(j.stderr, "Error: %s: %s\n", r.Cluster, r.Message)
		}
		if j.output.json() {
			continue
		}
		if i > 0 {
			fmt.Fprintln(w)
		}
		r.print(w, withSteps)
	}
	if code != 0 {
		return code
	}
	return nil
}

func (r result) print(w io.Writer, withSteps bool) {
	r.printHeading(w)
	switch {
	case !r.read:
	case len(r.Steps) == 0:
		fmt.Fprintf(w, "  monitor: %s (no change)\n", r.After)
	default:
		fmt.Fprintf(w, "  before:  %s\n  after:   %s\n", r.Before, r.After)
	}
	for i, s := range r.Steps {
		if withSteps {
			fmt.Fprintf(w, "  step %d:  %s\n", i+1, s.Summary)
		}
	}
	r.printVerdict(w)
}
