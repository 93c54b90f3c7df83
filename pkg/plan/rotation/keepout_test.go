package rotation_test

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	. "github.com/lbhealth/lbhealth/testing/plantest"
)

func TestAnEjectedMemberStaysOutOfASwap(t *testing.T) {
	const keepsOut = "act Changing: update-member a backup=true disabled=false [lbhealth/v1/kept-out]"
	const releases, waits = "act Changing" + PutsABack, "wait Changing"
	online := Members(lb.Online, lb.Online, lb.Online)
	swapped := Several(KeptOut, Step, Step, Step, online, Step, Observe, Scouts(lb.Draining, lb.Draining), Step, Step, Step, Step, NewReconcile)
	Check(t, []Row{
		{"it becomes a backup", Given(Members(lb.Down), Preflighted(200)), keepsOut},
		{"and the swap starts", Given(KeptOut), "act Changing: update-pool [monitor original trial]"},
		{"on the way back to TCP too", Given(Tuned, Members(lb.Down), WantTCP, Preflighted()), keepsOut},
		{"and in a restore", Given(Tuned, Members(lb.Down), Restoring, Preflighted()), keepsOut},
		{"a change in place keeps it out by itself", Given(Probe(Healthz), Members(lb.Down), Preflighted(200)), "act Changing: update-pool [fallback monitor original trial]"},

		{"an early ONLINE proves nothing", Given(swapped, After(29*time.Second)), waits},
		{"one that lasts does", Given(swapped, Passed("a", "b", "c"), After(30*time.Second)), releases},
		{"an early ERROR may be the old monitor's", Given(swapped, Members(lb.Down), After(9*time.Second)), waits},
		{"a later one is not", Given(swapped, Members(lb.Down), After(10*time.Second)), releases},
		{"it is needed when no other serves", Given(swapped, Endpoint(From("b", 500))), releases + " !"},
		{"but not while one does", Given(swapped, Endpoint(From("b", 500), From("c", 200))), waits},
		{"a new process finishes", Given(swapped, Passed("a", "b", "c"), Restarted, After(30*time.Second)), releases},
		{"and so does a pause", Given(swapped, IsPaused, After(30*time.Second)), releases},
		{"a release that ends in ERROR is repeated", Given(swapped, Members(lb.Down), After(10*time.Second), Step, MemberError), releases},
		{"one that stops does not wait", Given(swapped, Leaving), releases},
	})
}
