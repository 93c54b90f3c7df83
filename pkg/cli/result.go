package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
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

func newStanding(cluster string, s health.Status) standing {
	return standing{
		Cluster: cluster, LoadBalancer: loadBalancer{s.LoadBalancer.ID, s.LoadBalancer.Name, s.LoadBalancer.Provider},
		State: s.State, Reason: s.Reason, Message: s.Message, Advice: s.Advice, SpecYAML: s.SpecYAML,
	}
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
		fmt.Fprintf(w, "  To adopt the recommended timings, make this change to the object where it is kept, such as in Git:\n\n    %s\n",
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
	// Gain is what a plan's change would do for clients.
	Gain string `json:"gain,omitempty"`
	// ControllerDiffers lists the settings that a running controller has otherwise.
	ControllerDiffers []difference `json:"controllerDiffers,omitempty"`

	read, quickPings bool
	// needsWords is set if the monitors before and after do not tell the whole story.
	needsWords bool
	settings   []health.Setting
}

type step struct {
	Action  lb.Action `json:"action"`
	Reason  lb.Reason `json:"reason"`
	Summary string    `json:"summary"`
}

type difference struct {
	Setting    string `json:"setting"`
	Controller string `json:"controller"`
	Command    string `json:"command"`
}

func newResult(c capo.Cluster, o engine.Report, before, after lb.Snapshot, taken []rule.Decision) result {
	described := health.Describe(health.Reading{Cluster: c, Report: o})
	r := result{
		standing: newStanding(fleet.Name(c), described), Before: newMonitor(before.Pool.Monitor), After: newMonitor(after.Pool.Monitor),
		Steps: []step{}, read: after.ID != "", quickPings: c.Setup.Pings.Status == lb.Present, settings: described.Settings,
	}
	r.failed = o.Err != nil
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

// printResults prints the results, as text with printText, and returns the gravest of their codes. An error outranks the rest.
func (j *job) printResults(w io.Writer, results []result, printText func(), exit func(result) exitCode) error {
	if !j.output.structured() {
		printText()
	} else if err := j.output.write(w, map[string]any{"results": results}); err != nil {
		return err
	}
	var code exitCode
	for _, r := range results {
		if c := exit(r); c != 0 && code != exitError {
			code = c
		}
		if r.failed {
			fmt.Fprintf(j.stderr, "Error: %s: %s\n", r.Cluster, r.Message)
		}
	}
	if code != 0 {
		return code
	}
	return nil
}

// printEach prints the results one by one, with the steps that are shown, and then the advice that several share.
func printEach(w io.Writer, results []result, shown func(step) bool) {
	var advice sharedLines
	for _, r := range results {
		for _, line := range r.Advice {
			advice.add(line, r.Cluster)
		}
	}
	for i, r := range results {
		if i > 0 {
			fmt.Fprintln(w)
		}
		r.Advice = slices.DeleteFunc(slices.Clone(r.Advice), advice.isShared)
		r.print(w, shown)
	}
	for _, line := range advice.lines {
		if advice.isShared(line) {
			fmt.Fprintf(w, "\nAdvice for %s: %s\n", advice.whose(line), line)
		}
	}
}

func (r result) print(w io.Writer, shown func(step) bool) {
	r.printHeading(w)
	switch {
	case !r.read:
	case r.Before.String() == r.After.String():
		fmt.Fprintf(w, "  monitor: %s (no change)\n", r.After)
	default:
		fmt.Fprintf(w, "  before:  %s\n  after:   %s\n", r.Before, r.After)
	}
	if r.Gain != "" {
		fmt.Fprintf(w, "  gain:    %s\n", r.Gain)
	}
	number := 0
	for _, s := range r.Steps {
		if shown(s) {
			number++
			fmt.Fprintf(w, "  step %d:  %s\n", number, s.Summary)
		}
	}
	r.printVerdict(w)
}
