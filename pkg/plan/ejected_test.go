package plan

import (
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// keptOut has made the first member, which is ejected, a backup.
var keptOut = several(members(lb.Down), preflighted(200), step)

func TestAnEjectedMemberStaysOutOfASwap(t *testing.T) {
	const keepsOut = "act Scouting: update-member a backup=true disabled=false [lbhealth/v1/kept-out]"
	const releases, waits = "act Scouting" + putsABack, "wait WaitingForMembers"
	online := members(lb.Online, lb.Online, lb.Online)
	swapped := several(keptOut, step, step, step, online, step, observe, scouts(lb.Draining, lb.Draining), step, step, step, step, newPass)
	check(t, []row{
		{"it becomes a backup", given(members(lb.Down), preflighted(200)), keepsOut},
		{"and the swap starts", given(keptOut), "act WrongProbe: update-pool [monitor original trial]"},
		{"on the way back to TCP too", given(tuned, members(lb.Down), wantTCP, preflighted()), keepsOut},
		{"and in a restore", given(tuned, members(lb.Down), restoring, preflighted()), keepsOut},
		{"a change in place keeps it out by itself", given(probe(healthz), members(lb.Down), preflighted(200)), "act WrongProbe: update-pool [fallback monitor original trial]"},

		{"an early ONLINE proves nothing", given(swapped, after(29*time.Second)), waits},
		{"one that lasts does", given(swapped, passed("a", "b", "c"), after(30*time.Second)), releases},
		{"an early ERROR may be the old monitor's", given(swapped, members(lb.Down), after(9*time.Second)), waits},
		{"a later one is not", given(swapped, members(lb.Down), after(10*time.Second)), releases},
		{"it is needed when no other serves", given(swapped, endpoint(from("b", 500))), releases + " !"},
		{"but not while one does", given(swapped, endpoint(from("b", 500), from("c", 200))), waits},
		{"a new process finishes", given(swapped, passed("a", "b", "c"), restarted, after(30*time.Second)), releases},
		{"and so does a pause", given(swapped, isPaused, after(30*time.Second)), releases},
		{"a release that ends in ERROR is repeated", given(swapped, members(lb.Down), after(10*time.Second), step, memberError), releases},
		{"one that stops does not wait", given(swapped, leaving), releases},
	})
}
