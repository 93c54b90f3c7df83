package incident

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

var up = gate.API{State: gate.Up}

func failing(state gate.APIState, since int, cause string, machines ...string) gate.API {
	return gate.API{State: state, Since: at(since), Cause: cause, Failing: machines}
}

func expect(t *testing.T, l *Log, want ...string) {
	t.Helper()
	var got []string
	for _, i := range l.List() {
		line := fmt.Sprint(i.Start.Unix()-1000, "..")
		if !i.Lasts() {
			line += fmt.Sprint(i.End.Unix() - 1000)
		}
		line += fmt.Sprintf(" %s %s %v, %d actions", i.API, i.Cause, i.Machines, len(i.Actions))
		if i.LostSeconds != nil {
			line += fmt.Sprint(", lost ", *i.LostSeconds)
		}
		if i.Interrupted {
			line += ", interrupted"
		}
		got = append(got, line)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestServersThatFailTogetherAreOneIncident(t *testing.T) {
	var l Log
	l.Acted(at(0), lb.Changing, "no incident has this")
	l.Observe(at(5), failing(gate.Degraded, 1, "no answer", "b"), lb.Enforce)
	l.Acted(at(6), lb.MemberSetAside, "set b aside")
	l.Observe(at(20), failing(gate.Down, 1, "etcd", "a", "b", "c"), lb.Enforce)
	l.Lost(at(40), 21*time.Second)
	l.Observe(at(45), gate.API{State: gate.APIUnknown}, lb.Enforce)
	expect(t, &l, "1.. down etcd [a b c], 1 actions, lost 21")
	l.Observe(at(50), failing(gate.Down, 1, "etcd", "a", "b", "c"), lb.Enforce)
	if got := l.List()[0].DownAt.Time; !got.Equal(at(20)) {
		t.Errorf("it went down at %s, want %s", got, at(20))
	}

	l.Observe(at(62), failing(gate.Degraded, 1, "informer-sync", "c"), lb.Enforce)
	l.Recovered(at(63))
	l.Observe(at(75), up, lb.Enforce)
	l.Lost(at(80), 20*time.Second)
	l.Acted(at(81), lb.MemberPutBack, "put b back")
	l.Lost(at(200), time.Second)
	expect(t, &l, "1..63 down etcd [a b c], 2 actions, lost 41")

	l.Observe(at(100), failing(gate.Degraded, 99, "etcd", "a"), lb.Enforce)
	l.Observe(at(200), up, lb.Enforce)
	l.Observe(at(300), failing(gate.Degraded, 299, "etcd", "a"), lb.Enforce)
	expect(t, &l, "299.. degraded etcd [a], 0 actions", "1..200 down etcd [a b c], 2 actions, lost 41")
}

func TestTheLogIsBounded(t *testing.T) {
	var l Log
	shown := 0
	for i := range 30 {
		l.Observe(at(1000*i), failing(gate.Down, 1000*i, "etcd"), lb.Enforce)
		for second := range 900 {
			l.Acted(at(1000*i+second), lb.MemberSetAside, fmt.Sprint(second))
			if l.Lost(at(1000*i+second), time.Second) {
				shown++
			}
		}
		l.Observe(at(1000*i+900), up, lb.Enforce)
	}
	all := l.List()
	if actions := all[0].Actions; len(all) != Kept || all[0].Start.Time != at(29000) || len(actions) != mostActions || actions[mostActions-1].Message != "899" {
		t.Errorf("%d incidents, of which the newest is %+v", len(all), all[0])
	}
	if *all[0].LostSeconds != 900 || shown > 30*15 {
		t.Errorf("it lost %v s, and the figures changed %d times", *all[0].LostSeconds, shown)
	}
}

func TestIncidentsOutlastARestart(t *testing.T) {
	var old Log
	old.Observe(at(0), failing(gate.Degraded, 0, "etcd", "a"), lb.Observe)
	old.Observe(at(10), up, lb.Observe)
	old.Observe(at(100), failing(gate.Down, 100, "etcd", "a"), lb.Enforce)
	old.Lost(at(130), 30*time.Second)
	const first = "0..10 degraded etcd [a], 0 actions"

	var over, goesOn Log
	over.Resume(at(150), old.List())
	over.Resume(at(160), old.List())
	over.Observe(at(160), up, lb.Enforce)
	expect(t, &over, "100..150 down etcd [a], 0 actions, lost 30, interrupted", first)

	goesOn.Observe(at(149), failing(gate.Degraded, 149, "etcd", "b"), lb.Enforce)
	goesOn.Resume(at(150), old.List())
	goesOn.Lost(at(170), 7*time.Second)
	goesOn.Observe(at(180), up, lb.Enforce)
	expect(t, &goesOn, "100..180 down etcd [a b], 0 actions, lost 37, interrupted", first)
}

func TestCompare(t *testing.T) {
	var l Log
	for i, c := range []struct {
		mode         lb.Mode
		state        gate.APIState
		stayed, lost time.Duration
	}{{lb.Observe, gate.Degraded, 60, 20}, {lb.Observe, gate.Degraded, 120, 40}, {lb.Enforce, gate.Degraded, 6, 2}, {lb.Enforce, gate.Down, 4, 500}, {lb.Enforce, gate.Down, 0, 900}} {
		l.Observe(at(1000*i), failing(c.state, 1000*i, "etcd"), c.mode)
		if c.stayed > 0 {
			l.StayedInRotation(at(1000*i), c.stayed*time.Second)
		}
		l.Lost(at(1000*i), c.lost*time.Second)
		l.Observe(at(1000*i+500), up, c.mode)
	}
	var got string
	for _, o := range Compare(l.List()) {
		got += fmt.Sprintln(o.Mode, o.Incidents, *o.InRotationSeconds, *o.LostSeconds)
	}
	if want := "observe 2 90 30\nenforce 2 5 2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestActionsAreInTheOrderOfTheirTimes(t *testing.T) {
	var l Log
	l.Observe(at(0), failing(gate.Down, 0, "etcd"), lb.Enforce)
	l.Acted(at(50), lb.CloudUnreachable, "second")
	l.Acted(at(20), lb.ProbeWidened, "first")
	if got := l.List()[0].Actions; len(got) != 2 || got[0].Message != "first" {
		t.Errorf("got %+v", got)
	}
}
