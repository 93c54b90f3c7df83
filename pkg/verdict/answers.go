package verdict

import (
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	statusOK           = 200
	statusUnauthorized = 401
	statusForbidden    = 403
	statusNotFound     = 404
	statusServerError  = 500

	// proof is three polls, less the jitter of a timer. In an etcd stall that hits
	// all servers, one of them can answer a prompt, cached 200 for up to 2.5 s.
	proof = 2900 * time.Millisecond
	// longSilence is longer than a server without etcd takes to answer.
	longSilence = 2 * proof
	// The etcd check runs once a second at most, and takes 2 s to fail. Meanwhile other requests get a cached 200.
	// So a fault is 2 to 4 s old when we get the cached error, and 0 to 4 s when our own request runs a check.
	cachedErrorAge, ownCheckAge = 2500 * time.Millisecond, 1500 * time.Millisecond
	// prompt is how soon a member has to answer to be proved well.
	prompt = time.Second
	// A server answers 403 while it starts, so that counts as a refusal only after this
	// long. On a connection that has had a 200, the second one counts.
	startingTakes, secondAnswer = 30 * time.Second, 500 * time.Millisecond
)

// answers sums up what one member has said.
type answers struct {
	latest lb.Answer
	// asked is when the oldest request that awaits an answer was sent, or zero.
	asked time.Time
	// heardSince is when the first answer came on this connection, or after a long silence.
	heardSince time.Time
	// heardUntil is when the latest request that got an answer was sent.
	heardUntil time.Time
	// lateAt is when an answer last came that was not prompt.
	lateAt time.Time
	// badSince is when the first of an unbroken run of requests that got 5xx was sent.
	badSince time.Time
	// faultSince is when the fault behind that run probably began.
	faultSince time.Time
	// goodSince and refusedSince are when the first of an unbroken run of 200s, or of refusals, arrived.
	goodSince, refusedSince time.Time
	// promptSince and promptUntil are when the first and last of an unbroken run of prompt 200s were sent.
	promptSince, promptUntil time.Time
	// passed is set once the present connection has had a 200.
	passed bool
}

// take notes an answer that has a status.
func (a *answers) take(sent, now time.Time, answer lb.Answer) {
	good := answer.Status == statusOK
	if a.heardSince.IsZero() || a.silentFor(now, longSilence) {
		a.heardSince = now
	}
	if a.silentFor(now, prompt) {
		a.lateAt = now
	}
	bad := answer.Status >= statusServerError && !answer.ShuttingDown
	if bad && a.silentFor(now, longSilence) {
		a.asked = now // the network may have held it up, so it says nothing of the time in between
	}
	lb.TrackSince(&a.badSince, a.asked, bad)
	lb.TrackSince(&a.faultSince, a.faultBehind(answer, now), bad)
	lb.TrackSince(&a.goodSince, now, good)
	lb.TrackSince(&a.refusedSince, now, slices.Contains([]int{statusUnauthorized, statusForbidden, statusNotFound}, answer.Status))
	lb.TrackSince(&a.promptSince, sent, good && now.Sub(a.asked) <= prompt)
	a.latest, a.asked, a.heardUntil, a.promptUntil, a.passed = answer, time.Time{}, sent, sent, a.passed || good
}

// faultBehind estimates when the fault began that a first bad answer tells of.
func (a *answers) faultBehind(answer lb.Answer, now time.Time) time.Time {
	switch {
	case !strings.Contains(answer.Checks, "etcd"):
		return a.asked
	case now.Sub(a.asked) <= prompt:
		return lb.Later(a.asked.Add(-cachedErrorAge), a.goodSince)
	}
	return lb.Later(a.asked.Add(-ownCheckAge), a.goodSince)
}

// onset is troubleSince for what we measure and tell. Proofs count only from requests of our own.
func (a *answers) onset() time.Time {
	if !a.faultSince.IsZero() {
		return a.faultSince
	}
	return a.asked
}

// troubleSince returns when the first request was sent that has not had a sound answer, or zero.
func (a *answers) troubleSince() time.Time {
	if !a.badSince.IsZero() {
		return a.badSince
	}
	return a.asked
}

func (a *answers) silentFor(now time.Time, d time.Duration) bool {
	return !a.asked.IsZero() && now.Sub(a.asked) >= d
}

// provedWell reports whether the member has given only prompt 200s for the length of a
// proof, all of it after from. No cached answer lasts so long.
func (a *answers) provedWell(from, now time.Time) bool {
	return !a.promptSince.IsZero() && !a.silentFor(now, prompt) && a.promptUntil.Sub(lb.Later(from, a.promptSince)) >= proof
}

func (a *answers) refuses() bool {
	if a.refusedSince.IsZero() {
		return false
	}
	lasted := a.heardUntil.Sub(a.refusedSince)
	return a.latest.Status == statusUnauthorized || lasted >= startingTakes || a.passed && lasted >= secondAnswer
}
