package listener_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestIdleTimeouts(t *testing.T) {
	theirs := lb.IdleTimeouts{Client: time.Minute, Member: 2 * time.Minute}
	anHour := lb.IdleTimeouts{Client: time.Hour, Member: time.Hour}
	wanted := func(in *World) { in.Want.IdleTimeout = time.Hour }
	has := func(idle lb.IdleTimeouts) Edit { return func(in *World) { in.Snapshot.Idle = idle } }
	recorded := Stored(func(r *record.Record) { r.Idle = &theirs })
	inError := func(in *World) { in.Snapshot.ListenerInError = true }
	for _, c := range []struct {
		name   string
		given  []Edit
		intent lb.Intent
		idle   lb.IdleTimeouts
	}{
		{name: "left alone unless set"},
		{name: "recorded first", given: Given(wanted), intent: lb.RecordOriginal},
		{name: "then set", given: Given(wanted, Step), intent: lb.SetIdleTimeouts, idle: anHour},
		{name: "once", given: Given(wanted, Step, Step)},
		{name: "again, if that failed", given: Given(wanted, recorded, has(anHour), inError), intent: lb.SetIdleTimeouts, idle: anHour},
		{name: "not in a fight", given: Given(wanted, recorded, InVain(3, nil))},
		{name: "not in a halted roll-out", given: Given(wanted, func(in *World) { in.Suspended = true })},
		{name: "not while a member is aside", given: Given(recorded, KeptAside, wanted)},
		{
			name: "restored, each to its own value", intent: lb.SetIdleTimeouts, idle: theirs,
			given: Given(wanted, Step, Step, func(in *World) { in.Want.Restore = true }, Probe(TCP), Timing(CAPOTiming)),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := Next(NewWorld(append(Given(Tuned, has(theirs)), c.given...)...))
			if d.Step.Intent != c.intent || d.Step.Idle != c.idle {
				t.Errorf("got %s (%s)", Brief(d), d.Message)
			}
		})
	}
}
