package watch

import (
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// We cannot choose which member a connection reaches, so dials go out in rounds. A
// search looks for members that we hold no connection to. A count finds out whether
// a member gets traffic that fails, that should be out of rotation, or that should be back.

const (
	// After losing a member, search at each tick for this long: a server that restarts
	// with anonymous access off is in rotation for only a few seconds.
	eagerFor = 2 * time.Minute
	// Otherwise the pause between searches doubles up to this.
	longestPause = 5 * time.Minute
	// searchesToGiveUp is how many fruitless searches are reported.
	searchesToGiveUp = 6

	// A dial waits this much longer than the load balancer needs to pass it on from a vanished host.
	passOnMargin = 250 * time.Millisecond
	// A host that holds connections up for longer than this fails clients, whatever becomes of those connections.
	longestConnectTimeout = 10 * time.Second
)

// Limits bound the dials of all the watches of one process.
type Limits struct {
	// all comes to a fifth of a core, as a handshake costs about a millisecond.
	all *rate.Limiter
	// early is for the rounds of dialIfOverdue. When answers are late in many clusters at once, the cause
	// is most likely a pause of our own. So many handshakes would cause another pause.
	early *rate.Limiter
}

// NewLimits returns limits for watches to share.
func NewLimits() Limits {
	return Limits{all: rate.NewLimiter(200, 400), early: rate.NewLimiter(6, 120)}
}

// dialler paces one watch's dials.
type dialler struct {
	shared Limits
	// Each of these two lets a pool of three have a round each second for two
	// minutes, and from then on one in ten seconds, whatever the servers do.
	searches, counts *rate.Limiter
	// early is for the rounds of dialIfOverdue.
	early *rate.Limiter
	// dialTakes is how long the latest dial took that went straight to a server.
	dialTakes time.Duration
	// rounds are those under way, oldest first.
	rounds []*round

	countedAt, nextSearch, eagerUntil time.Time
	// searched counts the searches since the pool last changed, and certificates holds what they were shown.
	searched     int
	certificates []string
}

type round struct {
	verdict.Round
	waiting int
}

func newDialler(shared Limits) dialler {
	return dialler{shared: shared, searches: rate.NewLimiter(0.3, 360), counts: rate.NewLimiter(0.6, 720), early: rate.NewLimiter(0.6, 72)}
}

func (d *dialler) searchAfresh() { d.nextSearch, d.searched, d.certificates = time.Time{}, 0, nil }

func (d *dialler) searchEagerly(now time.Time) {
	d.searchAfresh()
	d.eagerUntil = now.Add(eagerFor)
}

// allows reports whether the process's limit and the given ones all have room for the dials. If so, it counts them against each.
func (d *dialler) allows(now time.Time, dials int, limits ...*rate.Limiter) bool {
	usedUp := func(l *rate.Limiter) bool { return l.TokensAt(now) < float64(dials) }
	if slices.ContainsFunc(limits, usedUp) || !d.shared.all.AllowN(now, dials) {
		return false
	}
	for _, l := range limits {
		l.ReserveN(now, dials)
	}
	return true
}

func (w *watch) dialIfDue(now time.Time) {
	d, members := &w.dialler, len(w.target.Pool.Members)
	if (w.judge.NeedsRound() || w.judge.NeedsAudit(now, d.countedAt)) && d.allows(now, 2*members, d.counts) {
		d.countedAt = now
		w.startRound(now, 2*members)
		return
	}
	if len(d.rounds) > 0 || now.Before(d.nextSearch) || w.target.Pool.Count(w.missing) == 0 || !d.allows(now, members, d.searches) {
		return
	}
	if !now.Before(d.eagerUntil) {
		w.tellIfUnseen()
		pause := min(interval<<min(d.searched, 10), longestPause)
		d.searched++
		d.nextSearch = now.Add(pause/2 + rand.N(pause/2))
	}
	w.startRound(now, members)
}

// dialIfOverdue starts a round as soon as an answer is late. Telling a frozen server from a vanished host
// takes the load balancer's whole connect timeout, and a frozen one fails clients until then.
// When we are short of CPU, or far away, all answers are late. Rounds would only add to the load. So another server
// must have answered promptly, or a member that we have taken out of rotation may be needed.
func (w *watch) dialIfOverdue(now time.Time) {
	d, dials := &w.dialler, 2*len(w.target.Pool.Members)
	justLate := func(c *connection) bool { return !c.asked.IsZero() && now.Sub(c.asked) < 2*judgeAfter }
	prompt := func(c *connection) bool { return c.asked.IsZero() && now.Sub(c.answered) > judgeAfter/4 }
	urgent := slices.ContainsFunc(w.held, justLate) && (slices.ContainsFunc(w.held, prompt) || w.target.Pool.Count(lb.Member.TakenOut) > 0)
	if w.target.ConnectTimeout > 0 && urgent && now.Sub(d.countedAt) >= interval && d.allows(now, dials, d.early, d.shared.early) {
		w.startRound(now, dials)
	}
}

// missing reports whether a dial could reach the member, and we hold no sound connection to it.
func (w *watch) missing(m lb.Member) bool {
	return !m.Backup && !m.Disabled && !slices.ContainsFunc(w.held, func(c *connection) bool { return c.member == m.ID && !c.doubted })
}

func (w *watch) tellIfUnseen() {
	pool := w.target.Pool
	inRotation := func(m lb.Member) bool { return m.Healthy() && !m.Backup }
	unseen := pool.Count(func(m lb.Member) bool { return inRotation(m) && !w.judge.Identified(m.ID) })
	if servers := len(w.dialler.certificates); w.dialler.searched == searchesToGiveUp && unseen > 0 && servers > 0 {
		w.host.Unseen(servers, pool.Count(inRotation))
	}
}

func (w *watch) startRound(now time.Time, dials int) {
	r, address := &round{Round: verdict.Round{At: now}, waiting: dials}, w.target.Address
	w.dialler.rounds = append(w.dialler.rounds, r)
	timeout := max(probe.Timeout, min(w.target.ConnectTimeout, longestConnectTimeout)+w.dialler.dialTakes+passOnMargin)
	for range dials {
		w.start(func() {
			var d probe.Dialled
			defer func() { // even after a panic, or the round would never end
				if !w.post(func() { w.dialled(r, d) }) && d.Held != nil {
					d.Held.Close()
				}
			}()
			d = w.host.Dial(w.ctx, address, timeout)
		})
	}
}

func (w *watch) dialled(r *round, d probe.Dialled) {
	dialler := &w.dialler
	r.waiting--
	took, connectTimeout := time.Since(r.At), w.target.ConnectTimeout
	passedOn := d.Held != nil && connectTimeout > 0 && took >= connectTimeout
	r.PassedOn = r.PassedOn || passedOn
	r.Failed = r.Failed || d.Held == nil || passedOn
	r.Hung = r.Hung || d.Failure.TimedOut() || passedOn
	r.Accepted = r.Accepted || d.Held != nil || d.Failure.Closed() || d.Failure.Failure == lb.NoAnswer
	if d.Held != nil && took < probe.Timeout && !passedOn {
		dialler.dialTakes = took
	}
	if d.Held != nil {
		if !slices.Contains(dialler.certificates, d.Certificate.Digest) && len(dialler.certificates) < mostMembers {
			dialler.certificates = append(dialler.certificates, d.Certificate.Digest)
		}
		m, found := w.target.Pool.MemberShowing(d.Certificate)
		if found && slices.Contains(dialler.rounds, r) { // otherwise the target has changed since
			r.Reached = append(r.Reached, m.ID)
			w.keep(m.ID, d, time.Now())
		} else {
			r.Unnamed = true
			d.Held.Close()
		}
	}
	for len(dialler.rounds) > 0 && dialler.rounds[0].waiting == 0 {
		w.judge.Dialled(dialler.rounds[0].Round)
		dialler.rounds = dialler.rounds[1:]
		w.publishIfComplete()
	}
}
