package verdict

import (
	"net/http"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func enabledAgain(c *lb.Member) { c.Tags = []string{lb.ReturningTag} }

// hear has each of these members give its status, a second from now.
func (f *flapper) hear(statuses map[string]int) Report {
	f.now = f.now.Add(time.Second)
	for id, status := range statuses {
		f.judge.Asked(id, f.now)
		f.judge.Answered(id, f.now, f.now, lb.Answer{Status: status})
	}
	return f.judge.Report(f.now)
}

func TestAReturnIsAuditedWhileOnlyThatMemberIsWell(t *testing.T) {
	f := newFlapper()
	f.setPool(enabledAgain)
	for range 10 {
		f.hear(map[string]int{"a": http.StatusUnauthorized, "b": statusServerError, "c": statusOK})
	}
	if !f.judge.NeedsAudit(f.now, time.Time{}) {
		t.Error("no round is due, so the return would never end")
	}
}

func TestADialThatHungOnAnotherServerIsNoSignOfAReturn(t *testing.T) {
	f := newFlapper()
	f.setPool(enabledAgain)
	f.hear(map[string]int{"a": statusOK, "b": statusOK, "c": statusOK})
	f.judge.Asked("b", f.now)
	f.judge.Asked("c", f.now)
	for range 20 { // b and c are frozen
		f.hear(map[string]int{"a": statusOK})
	}
	round := Round{At: f.now, Reached: []string{"a"}, Failed: true, Hung: true}
	f.judge.Answered("c", f.now, f.now, lb.ConnectionClosed.Answer())
	f.hear(map[string]int{"a": statusOK, "b": statusOK})
	f.judge.Dialled(round)
	report := f.hear(map[string]int{"a": statusOK, "b": statusOK})
	if c := report.Of("c"); c.Reach.Back() || !f.judge.find("c").hungAt.IsZero() {
		t.Errorf("the dial that hung on b was taken for one that reached c: %+v", c)
	}
}
