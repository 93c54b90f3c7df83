// Package watch holds one anonymous connection to each API server behind a load
// balancer, and asks on it each second. It is I/O only: package verdict judges the answers.
package watch

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// Grid is the beat on which ticks fall, so that a fleet's requests share their wake-ups.
// The beat must be short, as other work, such as a drain, waits behind all the requests of one.
const Grid = 20 * time.Millisecond

const (
	interval = time.Second
	// A tick later than this shows that we are starved, and that any silence may be our own.
	lateBy = 500 * time.Millisecond
	// A tick's answers are judged together, or those that have come by then. One that
	// is a moment behind the others may be the one that clears its member.
	judgeAfter = 200 * time.Millisecond
	// A tenant decides how large a pool is. One with more members is not watched.
	mostMembers = 9
)

// Target is what to watch. With no address there is nothing.
type Target struct {
	// Address is the load balancer's HOST:PORT.
	Address, Path string
	Pool          lb.Pool
	// ConnectTimeout is how long the load balancer waits for a host before it tries another member. It is zero if it never does.
	ConnectTimeout time.Duration
}

// Host is what a watch needs of its owner. Only Dial and Contain are called on other goroutines than Run's.
type Host interface {
	// Target is called at each tick.
	Target() Target
	Dial(ctx context.Context, address string, timeout time.Duration) probe.Dialled
	// Contain runs f, and keeps a panic in it from ending the process.
	Contain(f func())
	// Answered hears of each request's result.
	Answered(lb.Answer)
	// Judged hears the verdicts at each tick, and after its answers while a member is in trouble.
	Judged(*verdict.Report)
	// Late hears of a tick that ran late.
	Late()
	// Unseen hears that a search has told apart fewer servers than are in rotation.
	Unseen(servers, inRotation int)
}

// watch belongs to Run's goroutine. Each request and dial has a goroutine of its own, which posts its result.
type watch struct {
	host    Host
	ctx     context.Context
	running sync.WaitGroup
	results chan func()

	target  Target
	judge   verdict.Judge
	held    []*connection
	dialler dialler
	// contested holds until when a member is not watched, because two servers claimed to be it.
	contested map[string]time.Time
	// troubled is set while the next answer may decide a verdict, which must not wait for the tick.
	troubled bool
	// overdue fires shortly after a tick, unless all its requests have been answered by then.
	overdue *time.Timer
}

// Run watches until ctx ends. All watches of the process share the limits on dials, and the lag.
func Run(ctx context.Context, host Host, dials Limits, lag *Lag) {
	w := &watch{host: host, results: make(chan func()), dialler: newDialler(dials), overdue: time.NewTimer(interval)}
	var stop context.CancelFunc
	w.ctx, stop = context.WithCancel(ctx)
	defer w.running.Wait()
	defer stop()
	defer w.drop(func(*connection) bool { return true })

	now := time.Now()
	due := now.Add(Grid - time.Duration(now.UnixNano())%Grid + Grid*rand.N(interval/Grid))
	timer := time.NewTimer(time.Until(due))
	for {
		select {
		case <-ctx.Done():
			return
		case handle := <-w.results:
			handle()
		case <-w.overdue.C:
			w.publishIfComplete()
			w.dialIfOverdue(time.Now())
		case <-timer.C:
			now = time.Now()
			lag.Ticked(now.Sub(due))
			w.tick(now, now.Sub(due) > lateBy)
			due = due.Add(now.Sub(due).Truncate(interval) + interval)
			timer.Reset(time.Until(due))
		}
	}
}

// post has Run's goroutine handle a result. It reports false if the watch has ended.
func (w *watch) post(handle func()) bool {
	select {
	case w.results <- handle:
		return true
	case <-w.ctx.Done():
		return false
	}
}

func (w *watch) start(f func()) { w.running.Go(func() { w.host.Contain(f) }) }

func (w *watch) tick(now time.Time, late bool) {
	w.follow(w.host.Target())
	if late && len(w.held) > 0 {
		w.host.Late()
	}
	w.judge.Ticked(now, late)
	w.publish(now)
	for _, c := range w.held {
		w.ask(c, now)
	}
	if len(w.held) > 0 {
		w.overdue.Reset(judgeAfter)
	}
	w.dialIfDue(now)
}

// follow takes the latest target, and lets go of what no longer belongs to it.
func (w *watch) follow(next Target) {
	if next.Address == "" || len(next.Pool.Members) > mostMembers {
		next = Target{}
	}
	was := w.target
	w.target = next
	if next.Address != was.Address || next.Path != was.Path {
		w.drop(func(*connection) bool { return true })
		w.judge, w.dialler.rounds = verdict.Judge{}, nil
	} else if sameRotation(was.Pool, next.Pool) {
		return
	}
	w.drop(func(c *connection) bool {
		return !slices.ContainsFunc(next.Pool.Members, func(m lb.Member) bool { return m.ID == c.member })
	})
	w.judge.SetPool(next.Pool)
	w.dialler.searchAfresh()
}

// sameRotation reports whether nothing has changed that decides who gets traffic.
func sameRotation(a, b lb.Pool) bool {
	sameMember := func(a, b lb.Member) bool {
		return a.ID == b.ID && a.Health == b.Health && a.Provisioning == b.Provisioning &&
			a.Backup == b.Backup && a.Disabled == b.Disabled && a.Returning() == b.Returning()
	}
	sameMonitor := a.Monitor == b.Monitor || a.Monitor != nil && b.Monitor != nil &&
		a.Monitor.ID == b.Monitor.ID && a.Monitor.Disabled == b.Monitor.Disabled && a.Monitor.Provisioning == b.Monitor.Provisioning
	return sameMonitor && slices.EqualFunc(a.Members, b.Members, sameMember)
}

// publishIfComplete spares a member in trouble the wait for the next tick.
func (w *watch) publishIfComplete() {
	now := time.Now()
	justAsked := func(c *connection) bool { return !c.asked.IsZero() && now.Sub(c.asked) < judgeAfter }
	if w.troubled && !slices.ContainsFunc(w.held, justAsked) {
		w.publish(now)
	}
}

func (w *watch) publish(now time.Time) {
	report := w.judge.Report(now)
	report.Path = w.target.Path
	w.troubled = report.Any(verdict.Unsure, verdict.Failing) || w.judge.NeedsRound()
	w.host.Judged(&report)
}
