package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// results is the JSON file. Times are in seconds.
type results struct {
	Provider   lb.Model  `json:"provider"`
	Started    time.Time `json:"started"`
	Seed       uint64    `json:"seed"`
	Cores      int       `json:"cores"`
	Rate       int       `json:"requestsPerSecond"`
	Contenders []string  `json:"contenders"`
	OneWatch   bool      `json:"oneWatch,omitempty"`
	Verdicts   []verdict `json:"verdicts"`
	Trials     []trial   `json:"trials"`
	// Broken has the trials that ended in an error. They have no figures.
	Broken []brokenTrial `json:"broken,omitempty"`
}

type brokenTrial struct {
	Scenario string `json:"scenario"`
	Error    string `json:"error"`
}

// trial is one play of a scenario.
type trial struct {
	Scenario string    `json:"scenario"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Load     float64   `json:"loadAverage"`
	// Faults has the start of each fault of a single machine.
	Faults   []float64           `json:"faults,omitempty"`
	Outcomes map[string]*outcome `json:"outcomes"`
}

// outcome is how one load balancer fared in a trial.
type outcome struct {
	Monitor      string `json:"monitor"`
	MonitorAfter string `json:"monitorAfter"`
	// LeftChanged means that the monitor did not return to what it is while nothing is wrong.
	LeftChanged bool `json:"leftChanged,omitempty"`
	// Requests, Failures and Slow are of new connections.
	Requests int       `json:"requests"`
	Failures []failure `json:"failures"`
	Slow     int       `json:"slow"`
	// Gaps has one entry for each long-lived client.
	Gaps      []gaps     `json:"gaps,omitempty"`
	Rotation  *rotation  `json:"rotation,omitempty"`
	Crossings []crossing `json:"crossings,omitempty"`
	// Returns has, on OVN, the time from each repair to the first request that the machine served.
	Returns []float64 `json:"returns,omitempty"`
	// FalseEjections are those of members with no fault of their own.
	FalseEjections int `json:"falseEjections"`
	// SetAside includes the controller's attempts that failed, and leaves out drains.
	SetAside int `json:"setAside"`
	// Unwatched counts the members that the controller had not found when the trial began.
	Unwatched    int      `json:"unwatched"`
	EmptySeconds float64  `json:"emptySeconds"`
	Drains       []drain  `json:"drains,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
}

// gaps are the longest times that a long-lived client went without renewing its lease, and without news on its watch.
type gaps struct {
	Pings pings   `json:"pings"`
	Lease float64 `json:"lease"`
	Watch float64 `json:"watch"`
}

// rotation is about the victim's share of new connections.
type rotation struct {
	// HAProxy is how long it kept its share while it was bad.
	HAProxy float64 `json:"haproxy"`
	// Metric is nil for a load balancer that the controller does not know.
	Metric *measurement `json:"metric,omitempty"`
	// KeptOut is how long it went without after its repair.
	KeptOut float64 `json:"keptOut"`
}

// measurement is what the controller added to its histogram of the time in rotation. One fault should add one.
type measurement struct {
	Count int     `json:"count"`
	Sum   float64 `json:"sum"`
}

type failure struct {
	// At is when the request was sent, from the trial's start.
	At    float64 `json:"at"`
	Cause string  `json:"cause"`
}

const (
	eject   = "eject"
	readmit = "readmit"
	// allowance is added to each predicted bound, for scheduling.
	allowance = 2 * time.Second
)

// crossing is an ejection or a readmission by the monitor.
type crossing struct {
	Kind  string       `json:"kind"`
	Fault tuning.Fault `json:"fault,omitempty"`
	// Seconds is nil for one that was due and never came.
	Seconds *float64 `json:"seconds"`
	Bound   float64  `json:"bound"`
	// InRotation is for how long a member got new connections before its ejection.
	InRotation float64 `json:"inRotation,omitempty"`
}

// late judges an ejection by the time in rotation. Setting a member aside
// reloads HAProxy, which delays the monitor's verdict but harms no client.
func (c crossing) late() bool {
	took := orNever(c.Seconds)
	if c.Kind == eject {
		took = c.InRotation
	}
	return took > c.Bound+allowance.Seconds()
}

// drain counts from the request to delete the Machine. What had not happened when etcd was cut off is nil.
type drain struct {
	Request *float64 `json:"request"`
	Served  *float64 `json:"served"`
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func (r *results) save(path string) error {
	r.Verdicts = judge(r)
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'))
}

func (r *results) load(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var read results
	if err := json.Unmarshal(data, &read); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	needed := slices.Clone(read.Contenders)
	for _, c := range read.suite().contenders {
		needed = append(needed, c.name)
	}
	incomplete := func(t trial) bool {
		return !slices.Contains(read.suite().scenarioNames(), t.Scenario) || slices.ContainsFunc(needed, func(name string) bool { return t.Outcomes[name] == nil })
	}
	if len(read.Trials) == 0 || slices.ContainsFunc(read.Trials, incomplete) {
		return fmt.Errorf("%s does not hold this benchmark's results", path)
	}
	*r = read
	return nil
}

func (r *results) suite() suite { return suites[cmp.Or(r.Provider, lb.Amphora)] }

// trials returns those of a scenario, or with no name all.
func (r *results) trials(scenario string) []trial {
	return slices.DeleteFunc(slices.Clone(r.Trials), func(t trial) bool { return scenario != "" && t.Scenario != scenario })
}

func (r *results) broke(scenario string) bool {
	return slices.ContainsFunc(r.Broken, func(b brokenTrial) bool { return b.Scenario == scenario })
}

func (t trial) anySetAside() bool {
	for _, o := range t.Outcomes {
		if o.SetAside > 0 {
			return true
		}
	}
	return false
}

func (t trial) brief(contenders []string) string {
	var parts []string
	for _, name := range contenders {
		parts = append(parts, fmt.Sprintf("%s %d", name, len(t.Outcomes[name].Failures)))
	}
	return fmt.Sprintf("failed: %s (%.0f s, load %.1f)", strings.Join(parts, ", "), t.Seconds, t.Load)
}
