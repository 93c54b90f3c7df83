package watch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

const never = time.Hour

// reply says how a server treats a request on its nth connection.
type reply func(server, connection int) (takes time.Duration, status int)

func well(int, int) (time.Duration, int) { return time.Millisecond, 200 }

// rig is the watch's host, and a stand-in for three servers behind a round robin.
type rig struct {
	mu    sync.Mutex
	reply reply
	// shows is the member that each server's certificate names.
	shows [3]int
	// pinned sends every connection to the first server, and unroutable none to any.
	pinned, unroutable bool
	// ejected sends the first server's connections to the second.
	ejected bool
	// starve holds up each tick.
	starve time.Duration
	// limits, lag and connectTimeout are the watch's.
	limits         Limits
	lag            Lag
	connectTimeout time.Duration

	dials, open, late int
	connections       [3]int
	latest            *verdict.Report
	outliers          map[string]time.Time
	anyFailed         bool
	unseen            []int
	stop              func()
}

func start(t *testing.T, edit func(*rig)) *rig {
	r := &rig{reply: well, shows: [3]int{0, 1, 2}, outliers: map[string]time.Time{}, limits: NewLimits()}
	edit(r)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, r, r.limits, &r.lag) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	time.Sleep(10 * time.Second)
	return r
}

func asItIs(*rig) {}

func (r *rig) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) answers(reply reply, lasting time.Duration) {
	r.with(func() { r.reply = reply })
	time.Sleep(lasting)
}

func address(i int) string { return fmt.Sprint("10.0.0.", i) }

func (r *rig) Target() Target {
	target := Target{Address: "vip:6443", Path: "/readyz", ConnectTimeout: r.connectTimeout}
	for i := range 3 {
		target.Pool.Members = append(target.Pool.Members, lb.Member{ID: fmt.Sprint(i), Address: address(i), Health: lb.Online})
	}
	return target
}

func (r *rig) Dial(context.Context, string, time.Duration) (d probe.Dialled) {
	r.with(func() {
		server := r.dials % 3
		r.dials++
		if r.pinned {
			server = 0
		}
		if r.ejected {
			server = max(server, 1)
		}
		if r.unroutable {
			return
		}
		r.open++
		r.connections[server]++
		d.Held = &scripted{rig: r, server: server, nth: r.connections[server], closed: make(chan struct{})}
		d.Certificate = lb.Certificate{Digest: fmt.Sprint(server), Addresses: []string{address(r.shows[server])}}
	})
	return d
}

func (r *rig) Contain(f func())      { f() }
func (r *rig) Answered(lb.Answer)    {}
func (r *rig) Late()                 { r.with(func() { r.late++ }) }
func (r *rig) Unseen(servers, _ int) { r.with(func() { r.unseen = append(r.unseen, servers) }) }

func (r *rig) Judged(report *verdict.Report) {
	var starve time.Duration
	r.with(func() {
		r.latest, starve, r.anyFailed = report, r.starve, r.anyFailed || report.Any(verdict.Failing)
		if _, known := r.outliers[report.Outlier]; !known && report.Outlier != "" {
			r.outliers[report.Outlier] = report.At
		}
	})
	time.Sleep(starve)
}

type scripted struct {
	rig         *rig
	server, nth int
	closed      chan struct{}
}

func (s *scripted) Ask(string) lb.Answer {
	var takes time.Duration
	var status int
	s.rig.with(func() { takes, status = s.rig.reply(s.server, s.nth) })
	select {
	case <-time.After(takes):
		return lb.Answer{Status: status}
	case <-s.closed:
		return lb.ConnectionClosed.Answer()
	}
}

// Close panics if it is called twice.
func (s *scripted) Close() {
	close(s.closed)
	s.rig.with(func() { s.rig.open-- })
}

// firstServer has the first server reply so, and the others well.
func firstServer(takes time.Duration, status int) reply {
	return func(server, connection int) (time.Duration, int) {
		if server == 0 {
			return takes, status
		}
		return well(server, connection)
	}
}

func TestAFaultIsDecidedInThreeToFourSeconds(t *testing.T) {
	for name, fault := range map[string]reply{
		"prompt 500": firstServer(0, 500), "etcd lost": firstServer(4*time.Second, 500), "silent": firstServer(never, 200),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t, asItIs)
				began := time.Now()
				r.answers(fault, 10*time.Second)
				r.stop()
				if took := r.outliers["0"].Sub(began); len(r.outliers) != 1 || took < 3*time.Second || took > 4200*time.Millisecond {
					t.Errorf("the outliers are %v, the first after %s", r.outliers, took)
				}
				if r.open != 0 {
					t.Errorf("%d connections are left open", r.open)
				}
			})
		})
	}
}

// In a stall that hits all servers, each may answer a cached 200 for up to 2.5 s, and a cached 500 as long after it.
func TestASharedStallHasNoOutlier(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			r := start(t, asItIs)
			time.Sleep(upTo(time.Second))
			began, lasts := time.Now(), 3*time.Second+upTo(10*time.Second)
			var cachedGood, cachedBad [3]time.Duration
			for i := range 3 {
				cachedGood[i], cachedBad[i] = upTo(2500*time.Millisecond), upTo(2500*time.Millisecond)
			}
			r.answers(func(server, _ int) (time.Duration, int) {
				switch at := time.Since(began); {
				case at < cachedGood[server] || at > lasts+cachedBad[server]:
					return time.Millisecond, 200
				case at > lasts || random.IntN(2) == 0:
					return time.Millisecond, 500
				case lasts-at < 4*time.Second:
					return lasts - at, 200
				}
				return 4 * time.Second, 500
			}, 25*time.Second)
			r.stop()
			if len(r.outliers) > 0 {
				t.Errorf("seed %d: the outliers are %v", seed, r.outliers)
			}
		})
	}
}

func TestTheEndOfASharedSilenceBlamesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, asItIs)
		// The route is back after a minute, and the first server's packets are the last to be sent again.
		back := time.Now().Add(time.Minute)
		r.answers(func(server, _ int) (time.Duration, int) {
			if server == 0 {
				return max(time.Until(back)+2500*time.Millisecond, time.Millisecond), 200
			}
			return max(time.Until(back), time.Millisecond), 200
		}, 2*time.Minute)
		r.stop()
		if r.anyFailed {
			t.Error("a member was judged to fail")
		}
	})
}

func TestWhatIsNoOutlier(t *testing.T) {
	for name, tc := range map[string]struct {
		reply  reply
		starve time.Duration
	}{
		"one slow server": {reply: firstServer(2500*time.Millisecond, 200)},
		"one that is slower than the slow others": {reply: func(server, _ int) (time.Duration, int) {
			return []time.Duration{5 * time.Second, 1500 * time.Millisecond, 1500 * time.Millisecond}[server], 200
		}},
		"throttling":                       {reply: firstServer(0, 429)},
		"a refusal":                        {reply: firstServer(0, 403)},
		"a fault while our ticks are late": {reply: firstServer(0, 500), starve: 1700 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t, asItIs)
				r.with(func() { r.starve = tc.starve })
				r.answers(tc.reply, 2*time.Minute)
				r.stop()
				if len(r.outliers) > 0 || r.late > 0 != (tc.starve > 0) {
					t.Errorf("the outliers are %v, with %d late ticks", r.outliers, r.late)
				}
			})
		})
	}
}

func TestASecondConnectionClearsAMemberWhoseFirstIsDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, asItIs)
		r.answers(func(server, connection int) (time.Duration, int) {
			if server == 0 && connection == 1 {
				return never, 200
			}
			return well(server, connection)
		}, time.Minute)
		r.with(func() {
			if len(r.outliers) > 0 || r.latest.Of("0").State != verdict.Well || r.open != 3 {
				t.Errorf("the outliers are %v, the report is %+v, and %d connections are open", r.outliers, r.latest, r.open)
			}
		})
	})
}

func TestAVanishedServersReturnIsSeenOnANewConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, asItIs)
		r.with(func() { r.ejected = true })
		r.answers(firstServer(never, 200), time.Minute)
		r.with(func() { r.ejected = false })
		back := time.Now()
		r.answers(well, 10*time.Second)
		r.stop()
		if v := r.latest.Of("0"); v.State != verdict.Well || v.Since.Sub(back) > 2100*time.Millisecond {
			t.Errorf("it is back at %s, and the verdict is %+v", back, v)
		}
	})
}

func TestServersThatCannotBeToldApartGetNoVerdict(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*rig)
		unseen string
	}{
		"a pinned pool":                    {func(r *rig) { r.pinned = true }, "[1]"},
		"all claim to be one member":       {func(r *rig) { r.shows = [3]int{1, 1, 1} }, "[3]"},
		"two claim to be one member":       {func(r *rig) { r.shows = [3]int{0, 1, 1} }, "[3]"},
		"certificates that name no member": {func(r *rig) { r.shows = [3]int{7, 8, 9} }, "[3]"},
		"no route":                         {func(r *rig) { r.unroutable = true }, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t, tc.edit)
				r.answers(firstServer(0, 500), time.Hour)
				r.stop()
				if len(r.outliers) > 0 || len(r.latest.Members) > 0 || fmt.Sprint(r.unseen) != tc.unseen || r.dials > 120 {
					t.Errorf("the report is %+v, with %v servers seen in %d dials", r.latest, r.unseen, r.dials)
				}
			})
		})
	}
}

func TestServersThatCloseEachConnectionCauseFewDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, asItIs)
		r.answers(func(int, int) (time.Duration, int) { return 0, 0 }, time.Hour)
		r.stop()
		if r.dials > 1500 || r.open != 0 {
			t.Errorf("%d dials in an hour, and %d connections left open", r.dials, r.open)
		}
	})
}

func TestALateAnswerStartsARoundButNotInEveryClusterAtOnce(t *testing.T) {
	for _, c := range []struct{ clusters, rounds int }{{1, 1}, {15, 15}, {60, 20}} {
		synctest.Test(t, func(t *testing.T) {
			limits, rigs := NewLimits(), make([]*rig, c.clusters)
			for i := range rigs {
				rigs[i] = start(t, func(r *rig) { r.limits, r.connectTimeout = limits, 5*time.Second })
			}
			time.Sleep(Grid / 2) // so that no tick falls on the start
			from := time.Now()
			firstIsLateOnce := func(server, _ int) (time.Duration, int) {
				if server == 0 && time.Since(from) < interval {
					return 2 * judgeAfter, 200
				}
				return well(server, 0)
			}
			for _, r := range rigs {
				r.with(func() { r.reply, r.dials = firstIsLateOnce, 0 })
			}
			time.Sleep(3 * interval)
			rounds := 0
			for _, r := range rigs {
				r.with(func() { rounds += r.dials / 6 })
			}
			if rounds != c.rounds {
				t.Errorf("%d clusters with one late answer each started %d rounds, want %d", c.clusters, rounds, c.rounds)
			}
		})
	}
}
