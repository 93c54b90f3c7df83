// Package plantest is the vocabulary of the planners' table tests. A case is a list of edits to one usual input.
package plantest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// Row is one case. Want is the decision as Brief writes it.
type Row = struct {
	Name  string
	Given []Edit
	Want  string
}

func Given(edits ...Edit) []Edit { return edits }

func Check(t *testing.T, rows []Row, common ...Edit) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.Name, func(t *testing.T) {
			d := Decide(NewWorld(slices.Concat(common, r.Given)...))
			if got := Brief(d); got != r.Want {
				t.Errorf("got  %s (%s)\nwant %s", got, d.Message, r.Want)
			}
			if d.Step.Tags != nil && !slices.Contains(d.Step.Tags, "theirs") {
				t.Errorf("the foreign tag is not among %q", d.Step.Tags)
			}
		})
	}
}

var ErrLost = errors.New("the reply is lost")

const (
	DrainsA   = "act MemberDrained: update-member a backup=true disabled=false [lbhealth/v1/drained]"
	PutsABack = ": update-member a backup=false disabled=false []"
)

var (
	Noon         = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)
	TCP          = lb.Probe{Type: lb.TCP}
	Readyz       = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: lb.DefaultCodes}
	Healthz      = lb.Probe{Type: lb.HTTPS, Path: "/healthz", ExpectedCodes: lb.DefaultCodes}
	WantedTiming = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
	CAPOTiming   = lb.CAPODefault().Timing
	Twitchy      = lb.Timing{Delay: 1, Timeout: 1, MaxRetriesDown: 1, MaxRetries: 1}
)

const VIP = "192.0.2.1"

// World is the planner's input, and what its process remembers.
type World struct {
	rule.Input
	State *plan.State
	// preflight is the result of the latest.
	preflight rule.Preflight
}

// Decide asks the planner.
func Decide(in *World) rule.Decision { return in.State.Decide(in.Input) }

// Preview asks for a dry run.
func Preview(in *World, preflight func(lb.Step) rule.Preflight) plan.Preview {
	return in.State.Preview(in.Input, preflight)
}

// An Edit is one way in which a case differs from the usual input.
type Edit func(*World)

// NewWorld returns three healthy members behind a TCP monitor that lacks only the wanted probe.
func NewWorld(edits ...Edit) *World {
	pool := lb.Pool{
		ID: "pool", Name: "api", Algorithm: "ROUND_ROBIN", Provisioning: lb.Active, Tags: []string{"theirs"},
		Monitor: &lb.Monitor{ID: "m1", Name: "check", Settings: lb.Settings{Probe: TCP, Timing: WantedTiming}, Provisioning: lb.Active},
	}
	in := &World{Input: rule.Input{
		Now: Noon, Want: rule.Want{Model: lb.Amphora, Settings: lb.Settings{Probe: Readyz, Timing: WantedTiming}},
		Options: rule.Options{Heartbeat: 10 * time.Second, RequalifyAfter: 10 * time.Minute},
	}}
	for _, id := range []string{"a", "b", "c"} {
		pool.Members = append(pool.Members, lb.Member{ID: id, Name: "api-" + id, Provisioning: lb.Active, Health: lb.Online})
		in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{Name: "machine-" + id, InfraName: id})
	}
	in.Snapshot = lb.Snapshot{LoadBalancer: lb.LoadBalancer{ID: "lb", VIP: VIP, Provisioning: lb.Active}, APIMinor: 26, Pool: pool}
	Restarted(in)
	for _, e := range edits {
		e(in)
	}
	Observe(in)
	return in
}

func Several(edits ...Edit) Edit {
	return func(in *World) {
		for _, e := range edits {
			e(in)
		}
	}
}

// Brief writes a decision's kind, its reason and its step. An update of the pool
// lists the records that it stores, and "!" marks a step that restores service.
func Brief(d rule.Decision) string {
	text := fmt.Sprint([]string{"settled", "act", "wait", "declined", "blocked", "paused"}[d.Kind], " ", d.Reason)
	switch s := d.Step; s.Action {
	case "":
	case lb.CreateMonitor, lb.UpdateMonitor:
		text += fmt.Sprintf(": %s %s %s", s.Action, s.Monitor.Name, &s.Monitor)
		if len(s.Monitor.Tags) > 0 {
			text += fmt.Sprint(" ", s.Monitor.Tags)
		}
	case lb.UpdatePool:
		text += fmt.Sprint(": ", s.Action)
		if s.Algorithm != "" {
			text += " " + s.Algorithm
		}
		if s.Tags != nil {
			var names []string
			for _, tag := range s.Tags {
				if key, _, _ := strings.Cut(tag, "?"); strings.HasPrefix(key, "lbhealth/v1/") && !strings.Contains(key, ".") {
					names = append(names, strings.TrimPrefix(key, "lbhealth/v1/"))
				}
			}
			text += fmt.Sprint(" ", names)
		}
	case lb.UpdateMember:
		text += fmt.Sprintf(": %s %s backup=%t disabled=%t %v", s.Action, s.Member.ID, s.Member.Backup, s.Member.Disabled, s.Member.Tags)
	default:
		text += fmt.Sprint(": ", s.Action)
	}
	if d.RestoresService {
		text += " !"
	}
	return text
}

const (
	SetsAAside = "act MemberSetAside: update-member a backup=true disabled=false [lbhealth/v1/set-aside]"
	PutBack    = "act MemberPutBack" + PutsABack
	AtRest     = "settled InSync"
)

func Opens(reason lb.Reason) string {
	return "act " + string(reason) + ": update-monitor check HTTPS /readyz 5/4/2/2 (disabled) [lbhealth/v1/opened?reason=" + string(reason) + "] !"
}
