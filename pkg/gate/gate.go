// Package gate says which members are ready, and holds the named checks of `lbhealth check`. They ask only for
// what a control-plane step needs: a minority of members down must not block
// the upgrade that would repair it.
package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Input is everything that the checks look at.
type Input struct {
	Snapshot lb.Snapshot
	// Cluster is the zero value without a kubeconfig.
	Cluster lb.Cluster
	// OutOfSync says why the monitor is not as wanted; empty if it is.
	OutOfSync string
	// Hardened is set if the servers refuse anonymous requests.
	Hardened bool
	// Own holds what the servers themselves have said, by member id.
	Own map[string]OwnAnswer
	// Answers come from Samples requests to the endpoint.
	Answers []lb.Answer
	// Requests sums up the latest of ours, for API.
	Requests lb.Requests
	// Stale is set if Octavia cannot be read, so that what the snapshot says of the members' health is old.
	Stale bool
}

// Status is the outcome of one check.
type Status string

// The outcomes.
const (
	Pass    Status = "pass"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Ignored Status = "ignored"
)

// Result is one check's outcome. The message is safe to print.
type Result struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message"`
}

// Report holds the result of every check, in the order of Names.
type Report []Result

// Passed reports whether no check failed.
func (r Report) Passed() bool {
	return !slices.ContainsFunc(r, func(r Result) bool { return r.Status == Fail })
}

// The checks that their callers tell apart.
const (
	LoadBalancerActive = "LoadBalancerActive"
	// MonitorInSync repeats Input.OutOfSync.
	MonitorInSync = "MonitorInSync"
	// EndpointReady cannot do without Input.Answers, and NoStrayTraffic passes without them.
	EndpointReady  = "EndpointReady"
	NoStrayTraffic = "NoStrayTraffic"
	// MemberQuorum and AllMembersOnline go by Input.Own where it has an answer.
	MemberQuorum     = "MemberQuorum"
	AllMembersOnline = "AllMembersOnline"
	// Guarded is about the controller, so Evaluate does not run it.
	Guarded = "Guarded"
)

var checks = []struct {
	name string
	run  func(Input) (Status, string)
}{
	{LoadBalancerActive, loadBalancerActive},
	{MonitorInSync, monitorInSync},
	{"MembersProvisioned", membersProvisioned},
	{MemberQuorum, memberQuorum},
	{EndpointReady, endpointReady},
	{AllMembersOnline, allMembersOnline},
	{NoStrayTraffic, noStrayTraffic},
}

// Names returns the name of every check that Evaluate runs.
func Names() []string {
	names := make([]string, len(checks))
	for i, check := range checks {
		names[i] = check.name
	}
	return names
}

// ParseIgnore returns the checks that a user named, in any letter case. A
// misspelt name is an error, or a pipeline would skip nothing without knowing.
func ParseIgnore(typed []string) ([]string, error) {
	names := append(Names(), Guarded)
	var ignore []string
	for _, word := range typed {
		if word = strings.TrimSpace(word); word == "" {
			continue
		}
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, word) })
		if i < 0 {
			return nil, fmt.Errorf("no check is named %q; the checks are %s", word, strings.Join(names, ", "))
		}
		ignore = append(ignore, names[i])
	}
	return ignore, nil
}

// Evaluate runs every check.
func Evaluate(in Input) Report {
	report := make(Report, len(checks))
	for i, check := range checks {
		status, message := check.run(in)
		report[i] = Result{Name: check.name, Status: status, Message: lb.Printable(message)}
	}
	return report
}

// Under returns the report with these checks ignored, and if strict, with failures for its warnings.
func (r Report) Under(ignore []string, strict bool) Report {
	judged := slices.Clone(r)
	for i, result := range r {
		switch {
		case slices.Contains(ignore, result.Name):
			judged[i].Status, judged[i].Message = Ignored, "skipped by --ignore"
		case result.Status == Warn && strict:
			judged[i].Status = Fail
		}
	}
	return judged
}

// Streak follows how long the checks have held. The zero value is ready for use.
type Streak struct{ since time.Time }

// Observe takes one round's outcome, in which a round that could not be read
// has not passed. It returns the time since the first of the unbroken passes,
// and whether that is at least stableFor.
func (s *Streak) Observe(at time.Time, passed bool, stableFor time.Duration) (held time.Duration, stable bool) {
	if !passed {
		s.since = time.Time{}
		return 0, false
	}
	if s.since.IsZero() {
		s.since = at
	}
	held = at.Sub(s.since)
	return held, held >= stableFor
}
