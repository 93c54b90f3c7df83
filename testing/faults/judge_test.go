package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// invariants judge by what the cloud recorded. Of lbhealth's tags they know only how they start.
var invariants = []struct {
	name  string
	check func(history) error
}{
	{"one monitor", oneMonitor},
	{"original name", originalName},
	{"members pass", membersPass},
	{"converges", converges},
	{"no scouts", noScouts},
	{"wrong probe costs nothing", wrongProbeCostsNothing},
	{"bounded", bounded},
	{"failed probe rests", failedProbeRests},
	{"foreign tags", foreignTags},
	{"other pools", otherPools},
	{"careful on OVN", carefulOnOVN},
	{"no fight", noFight},
	{"restores", restores},
}

// judge returns the broken invariants by name.
func judge(h history) map[string]error {
	broken := map[string]error{}
	for _, invariant := range invariants {
		if err := invariant.check(h); err != nil {
			broken[invariant.name] = err
		}
	}
	return broken
}

func oneMonitor(h history) error {
	p := h.tuned.Pool()
	if m := p.Monitor; m == nil || m.Disabled || m.Provisioning != lb.Active || p.Provisioning != lb.Active || p.Applied == nil || p.Applied.Probe != m.Probe {
		return fmt.Errorf("no working monitor at rest: %s", describe(p))
	}
	return nil
}

func originalName(h history) error {
	want := h.start.Pool().Name
	if m := h.start.Pool().Monitor; m != nil {
		want = m.Name
	}
	for _, end := range []ending{h.tuned, h.restored} {
		if m := end.Pool().Monitor; m != nil && m.Name != want && !h.lostRecord() {
			return fmt.Errorf("the monitor is named %q, and was %q", m.Name, want)
		}
	}
	return nil
}

// membersPass asks that no server that serves clients is left out of rotation.
// Where members changed and no Machine tells a sick one from a hardened one, it
// asks only that the pool is not empty. So it does for a member that has passed
// the probe, which lbhealth takes for sick when it stops passing.
func membersPass(h history) error {
	p := h.tuned.Pool()
	if len(p.InRotation()) == 0 && slices.ContainsFunc(p.Members, func(m *simcloud.Member) bool { return m.Answer.Passes(tcp) }) {
		return fmt.Errorf("the pool is empty under %s", p.Monitor)
	}
	for i, m := range p.Members {
		if !m.Up && m.Answer.ServesClients() && (h.capo != noCAPO || !h.membersChanged) && !slices.Contains(h.oncePassed, i) {
			return fmt.Errorf("member %d serves clients, and is ejected by %s", i, p.Monitor)
		}
	}
	return nil
}

func converges(h history) error {
	p := h.tuned.Pool()
	if p.Applied == nil {
		return errors.New("nothing probes the members")
	}
	want := lb.Settings{Probe: p.Applied.Probe, Timing: amphoraTiming}
	if h.ovn {
		want = lb.Settings{Probe: tcp, Timing: ovnTiming}
	} else if len(p.Members) > 1 && !h.oldAmphora && all(p.Members, func(m *simcloud.Member) bool { return m.Answer == simcloud.Ready }) {
		want.Probe = readyz
	}
	switch {
	case h.capo == ownedSpec:
		want.Timing = gitTiming
	case len(p.Members) == 1:
		want.Timing = capoTiming
	case h.ovn:
	case want.Probe != readyz:
		want.Timing = capoTiming // the probe cannot see readiness
	case h.everHardened() && p.Monitor.Timing == capoTiming:
		want.Timing = capoTiming // without the member watch, a change of that is noticed only minutes later
	}
	got := *p.Applied
	if h.blankedUnseen(false) {
		got = p.Monitor.Settings
	}
	if algorithm := cmp.Or(h.algorithm, h.start.Pool().Algorithm); got != want || p.Algorithm != algorithm {
		return fmt.Errorf("want %s and %s, got %s", want, algorithm, describe(p))
	}
	return nil
}

func noScouts(h history) error {
	for _, end := range []ending{h.tuned, h.restored} {
		if members := end.Pool().Members; len(members) != len(h.members) || slices.ContainsFunc(members, inError) || slices.ContainsFunc(members, isBackup) {
			return fmt.Errorf("at rest the pool has %d entries for %d members, or one in ERROR or a backup", len(members), len(h.members))
		}
	}
	return nil
}

func isBackup(m *simcloud.Member) bool { return m.Backup }

func (h history) everHardened() bool {
	return h.count(func(e entry) bool { return e.note == "anonymous access goes off" }) > 0
}

func inError(m *simcloud.Member) bool { return m.Provisioning == lb.Failed }

// wrongProbeCostsNothing asks that the pool is never found empty, unless servers have changed,
// or one of lbhealth's requests has met a fault that can outlast the patient timings.
func wrongProbeCostsNothing(h history) error {
	brief := []fault{noFault, crashBefore, crashAfter, lostRequest, lostReply, immutable, duplicate, throttled, serverError, errorAfter, expiredToken, leftPending}
	if h.membersChanged || h.instances > 1 || h.count(func(e entry) bool { return !slices.Contains(brief, e.fault) }) > 0 {
		return nil
	}
	for _, e := range h.ours() {
		if p := e.before; p.Applied != nil && p.Applied.Probe == readyz && len(p.InRotation()) == 0 {
			return fmt.Errorf("the pool was empty under %s, after %s", p.Applied, e.at.Sub(h.began))
		}
	}
	return nil
}

// bounded allows the writes of one conversion and one restore, and those of one
// more swap for each thing that got in the way. A retry of an urgent write that
// Octavia goes on refusing changes nothing, and is bounded by coming to rest.
func bounded(h history) error {
	if h.restless {
		return fmt.Errorf("still at work after %d requests", maxRequests)
	}
	obstacles := len(h.events) + h.count(func(e entry) bool { return e.fault != noFault || e.who == capoName && e.Changed })
	// Two to test the amphora, and two for an ejected member; then to add scouts, to disable the monitor, to set its timings, and to remove each.
	scouting := 7 + len(h.members)
	changes := h.count(func(e entry) bool { return e.Changed && e.who != capoName })
	if limit := h.instances * (14 + scouting + (6+scouting)*obstacles); changes > limit {
		return fmt.Errorf("%d changes, where %d obstacles allow %d", changes, obstacles, limit)
	}
	return nil
}

// failedProbeRests asks that a probe that was disabled or deleted while it kept every member out, or for failing its trial, does not soon return.
func failedProbeRests(h history) error {
	var withdrawn *entry
	for _, e := range h.ours() {
		switch {
		case !e.Changed || e.restoring:
		case e.withdraws() && e.before.Monitor.Probe == readyz && (len(e.before.InRotation()) == 0 || strings.Contains(e.Body, "TrialFailed")):
			withdrawn = &e
		case withdrawn != nil && e.monitor().Path == readyz.Path && e.Method == http.MethodPost:
			// The rest starts with the decision, which a change that is stuck can hold up.
			if rest := e.at.Sub(withdrawn.at); rest < requalifyAfter/3 && !h.lostRecord() {
				return fmt.Errorf("%s emptied the pool, and was back after %s", readyz, rest)
			}
		}
	}
	return nil
}

func foreignTags(h history) error {
	foreign := func(tags []string) []string {
		return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(tags), isOurs)))
	}
	start := h.start.Pool()
	for _, end := range []ending{h.tuned, h.restored} {
		p, want := end.Pool(), slices.Clone(start.Tags)
		for _, added := range h.added {
			if slices.Contains(p.Tags, added.tag) || !h.overwrote(added.at) {
				want = append(want, added.tag)
			}
		}
		if !slices.Equal(foreign(p.Tags), foreign(want)) {
			return fmt.Errorf("the pool's tags are %q, want %q", foreign(p.Tags), want)
		}
		if was, m := start.Monitor, p.Monitor; was != nil && m != nil && !slices.Equal(foreign(m.Tags), foreign(was.Tags)) && !h.lostRecord() {
			return fmt.Errorf("the monitor's tags are %q, want %q", m.Tags, was.Tags)
		}
	}
	return nil
}

func isOurs(tag string) bool { return strings.HasPrefix(tag, "lbhealth/") }

func otherPools(h history) error {
	pool, monitors := h.start.Pool().ID, map[string]bool{}
	for _, e := range h.entries {
		if e.before != nil && e.before.Monitor != nil {
			monitors["healthmonitors/"+e.before.Monitor.ID] = true
		}
	}
	for _, e := range h.ours() {
		if !strings.HasPrefix(e.Path, "pools/"+pool) && !monitors[e.Path] && e.monitor().PoolID != pool {
			return fmt.Errorf("%s %s is not about the API port's pool or its monitor", e.Method, e.Path)
		}
	}
	if was, is := describe(h.start.neighbour.Pool()), describe(h.restored.neighbour.Pool()); was != is {
		return fmt.Errorf("the neighbour went from %s to %s", was, is)
	}
	return nil
}

func carefulOnOVN(h history) error {
	for _, e := range h.ours() {
		m := e.monitor()
		partial := m.Delay == 0 || m.Timeout == 0 || m.Up == 0 || m.Down == 0
		if h.ovn && strings.HasPrefix(e.Path, "healthmonitors") && (e.Method == http.MethodDelete || partial) {
			return fmt.Errorf("sent %s %s", e.Route, e.Body)
		}
	}
	return nil
}

func noFight(h history) error {
	for _, end := range []ending{h.tuned, h.restored} {
		if len(end.afterwards) > 0 && end.Pool().Monitor != nil {
			return fmt.Errorf("at rest, CAPO sent %s %s", end.afterwards[0].Route, end.afterwards[0].Body)
		}
	}
	return nil
}

func restores(h history) error {
	start, p := h.start.Pool(), h.restored.Pool()
	was, m := start.Monitor, p.Monitor
	switch {
	case slices.ContainsFunc(p.Tags, isOurs), p.Provisioning != lb.Active, p.Algorithm != start.Algorithm && !h.overwroteOther():
		return fmt.Errorf("left %s", describe(p))
	case h.start.spec != nil && *h.restored.spec != *h.start.spec:
		return fmt.Errorf("left the spec at %+v", *h.restored.spec)
	case h.ovn && m != nil && p.Applied != nil && *p.Applied != m.Settings && !h.blankedUnseen(true):
		return fmt.Errorf("left OVN with %s, and the API shows %s", p.Applied, m)
	case was == nil:
		// CAPO makes a monitor of its own, and on OVN none is ever deleted.
		if m != nil && (m.Probe != tcp || h.capo == noCAPO && !h.ovn) {
			return fmt.Errorf("left %s where there was no monitor", m)
		}
		return nil
	case m == nil:
		return errors.New("left no monitor")
	}
	want := was.Settings
	if want.Delay == 0 {
		if want.Timing = capoTiming; h.capo == ownedSpec {
			want.Timing = gitTiming
		}
	}
	if was.Type != lb.TCP && m.Probe == tcp && h.withdrew(was.Type) {
		want.Probe = tcp
	}
	if h.everHardened() && m.ExpectedCodes == readyz.ExpectedCodes {
		want.ExpectedCodes = m.ExpectedCodes // the original ones would eject every server
	}
	if m.Settings != want || m.Disabled != was.Disabled || m.Provisioning != lb.Active && was.Provisioning == lb.Active {
		return fmt.Errorf("left %s, and it was %s", m, was)
	}
	return nil
}

type monitorBody struct {
	PoolID         string `json:"pool_id"`
	Path           string `json:"url_path"`
	Delay, Timeout int
	Up             int `json:"max_retries"`
	Down           int `json:"max_retries_down"`
}

// withdraws reports whether the write takes the monitor out of force.
func (e entry) withdraws() bool {
	return e.Route == "DELETE healthmonitors/ID" || e.Route == "PUT healthmonitors/ID" && strings.Contains(e.Body, `"admin_state_up":false`)
}

func (e entry) monitor() monitorBody {
	var body struct{ HealthMonitor monitorBody }
	_ = json.Unmarshal([]byte(e.Body), &body) // a delete has no body
	return body.HealthMonitor
}
