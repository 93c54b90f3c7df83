package verdict

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// poolWithReturn judges a pool whose member c has been enabled again.
type poolWithReturn struct {
	Judge
	now time.Time
}

func newPoolWithReturn() *poolWithReturn {
	p := &poolWithReturn{now: time.Unix(1e9, 0)}
	p.setOthers("a", "b")
	return p
}

func (p *poolWithReturn) setOthers(ids ...string) {
	members := []lb.Member{{ID: "c", Provisioning: lb.Active, Tags: []string{lb.ReturningTag}}}
	for _, id := range ids {
		members = append(members, lb.Member{ID: id, Provisioning: lb.Active})
	}
	p.SetPool(lb.Pool{Members: members})
}

// hear has each of these members give its status, for so many seconds.
func (p *poolWithReturn) hear(seconds int, statuses map[string]int) {
	for range seconds {
		p.now = p.now.Add(time.Second)
		p.Ticked(p.now, false)
		for id, status := range statuses {
			p.Asked(id, p.now)
			p.Answered(id, p.now, p.now, lb.Answer{Status: status})
		}
		p.Report(p.now)
	}
}

func TestAReturnIsAuditedWhileOnlyThatMemberIsWell(t *testing.T) {
	p := newPoolWithReturn()
	p.hear(10, map[string]int{"a": 401, "b": 500, "c": 200})
	if !p.NeedsAudit(p.now, time.Time{}) {
		t.Error("no round is due, so the return would never end")
	}
}

func TestAHungDialShowsAReturnOnlyIfNoOtherMemberExplainsIt(t *testing.T) {
	onlyA, both := map[string]int{"a": 200}, map[string]int{"a": 200, "b": 200}
	for name, tc := range map[string]struct {
		// before is who answers until the round begins.
		before  map[string]int
		during  func(*poolWithReturn)
		wantHit bool
	}{
		"b is well":               {both, func(p *poolWithReturn) { p.hear(3, both) }, true},
		"b was frozen, and thaws": {onlyA, func(p *poolWithReturn) { p.hear(3, both) }, false},
		"b was frozen, and leaves": {onlyA, func(p *poolWithReturn) {
			p.hear(3, onlyA)
			p.setOthers("a")
		}, false},
		"b freezes for a moment": {both, func(p *poolWithReturn) {
			p.Asked("b", p.now)
			p.hear(1, onlyA)
			p.hear(2, both)
		}, false},
		"b has only just frozen": {both, func(p *poolWithReturn) {
			p.hear(1, onlyA)
			p.Asked("b", p.now)
			p.hear(2, onlyA)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPoolWithReturn()
			p.hear(1, map[string]int{"a": 200, "b": 200, "c": 200})
			p.Asked("b", p.now)
			p.Asked("c", p.now)
			p.hear(20, tc.before)
			p.Answered("c", p.now, p.now, lb.ConnectionClosed.Answer())
			round := Round{At: p.now, Reached: []string{"a"}, Failed: true, Hung: true}
			tc.during(p)
			p.Dialled(round)
			c := p.find("c")
			if back, blamed := c.verdict.Reach.Back(), !c.hungAt.IsZero(); back != tc.wantHit || blamed != tc.wantHit {
				t.Errorf("c counts as back: %t, and as hanging: %t", back, blamed)
			}
		})
	}
}

func TestAGoodAnswerIsNeverGivenAsTheProblem(t *testing.T) {
	p, well := newPoolWithReturn(), map[string]int{"a": 200, "b": 200}
	p.hear(2, well)
	p.Asked("b", p.now)
	p.hear(5, map[string]int{"a": 200})
	p.hear(1, well)
	if b := p.find("b").verdict; b.State != Failing || b.Problem() != "it failed moments ago" {
		t.Errorf("got the state %v and %q", b.State, b.Problem())
	}
}
