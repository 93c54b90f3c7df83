package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	// MaxRetries is Octavia's limit on both counters.
	MaxRetries = 10
	// MaxDelay is the longest delay, in seconds, that HAProxy's 32-bit millisecond timers hold.
	MaxDelay = 2147483

	minDelay = 2 // leaves room for a timeout below it
	minDown  = 2 // one slow check must not eject a member

	// slowStart is how long a kube-apiserver on a loaded machine can listen before it serves.
	slowStart = 22 * time.Second
)

var (
	// ErrNoHTTPS is the error for probe: https on the OVN model.
	ErrNoHTTPS = errors.New("OVN can only probe with TCP; use auto or tcp")

	errNoModel = errors.New("the provider's way of counting probes is unknown; " +
		"set providers.NAME.model to amphora or ovn in the config file")
)

// Servers is what the timings have to allow for. The zero value is several servers whose /readyz is open.
type Servers struct {
	// Hardened servers refuse anonymous requests, so no probe sees whether they are ready.
	Hardened bool
	// Lone is set for a control plane of one.
	Lone bool
}

// Solution is the monitor that a policy asks for.
type Solution struct {
	lb.Settings
	// Blind are the timings for whenever the probe in force cannot see readiness, and Lone those for a control plane of one.
	// Each is zero where the policy has no other timings for that case.
	Blind, Lone lb.Timing
	// Why explains the settings, a sentence at a time.
	Why []string
	// Advice lists what the operator should change elsewhere.
	Advice []string
	// WantedShutdownDelay is the one to give the API servers, unless theirs is known to be long enough, or the probe cannot see a shutdown.
	WantedShutdownDelay time.Duration
}

// Obstacle is a value of a policy that its model cannot honour.
type Obstacle struct {
	Key string // the config key
	Err error
}

// Obstacles returns everything that keeps Solve from solving a policy of a known model.
func Obstacles(p lb.Policy, connectTimeout time.Duration) []Obstacle {
	var found []Obstacle
	if p.Probe == lb.ProbeHTTPS && p.Model == lb.OVN {
		found = append(found, Obstacle{"probe", ErrNoHTTPS})
	}
	if p.Timing != nil {
		return found
	}
	quickest := Predict(p.Model, lb.Settings{Probe: probeFor(p), Timing: timing(minDelay, minDown, 1)}, connectTimeout)
	check := func(key string, asked, least time.Duration) {
		if asked < least {
			found = append(found, Obstacle{key, fmt.Errorf("%s is too short for %s; the least it can do is %s",
				Format(asked), p.Model, Format(least))})
		}
	}
	check("detectWithin", p.DetectWithin, quickest.WorstDetect())
	check("readmitWithin", p.ReadmitWithin, quickest.Readmit)
	return found
}

// Solve returns the gentlest settings that meet the policy's objectives, or its
// explicit timings. The probe is HTTPS where policy and model allow.
func Solve(p lb.Policy, servers Servers, connectTimeout time.Duration) (Solution, error) {
	if p.Model != lb.Amphora && p.Model != lb.OVN {
		return Solution{}, errNoModel
	}
	var errs []error
	for _, o := range Obstacles(p, connectTimeout) {
		err := fmt.Errorf("%s: %w", o.Key, o.Err)
		if origin := p.Origins[o.Key]; origin != "" {
			err = fmt.Errorf("%s: %w", origin, err)
		}
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return Solution{}, errors.Join(errs...)
	}

	s := solver{policy: p, probe: probeFor(p), servers: servers, connectTimeout: connectTimeout}
	if p.Timing != nil {
		return s.explain(*p.Timing, false), nil
	}
	gentlest, _ := s.gentlest(Never) // no obstacle, so there is one
	blind := outlastingSlowStart(gentlest)
	if s.keepsCAPOsTimings() {
		blind = lb.CAPODefault().Timing
	}
	// An ejection gives the clients of a lone server nowhere to go, so there nothing can beat CAPO's patience.
	var lone lb.Timing
	if p.Probe != lb.ProbeHTTPS {
		lone = lb.CAPODefault().Timing
	}

	var solution Solution
	switch {
	case servers.Lone && lone != lb.Timing{}:
		solution = explainLone()
	case !s.predict(gentlest).SeesReadiness():
		solution = s.explain(blind, false)
	default:
		solution = s.explain(s.insideShutdownDelay(gentlest))
	}
	solution.Blind, solution.Lone = blind, lone
	return solution, nil
}

// keepsCAPOsTimings reports whether a probe that cannot see readiness is better off with CAPO's patience. It has to keep an ejected
// server out for the length of a slow start, so a quick ejection turns a few short restarts into an empty pool. And HAProxy
// passes a connection on from a closed port, so that ejection would save no request. On OVN it saves a share of them all.
func (s solver) keepsCAPOsTimings() bool {
	return s.policy.Model == lb.Amphora && !s.policy.DetectionChosen
}

// outlastingSlowStart returns timings that keep an ejected server out while it starts, as far as Octavia's count allows.
func outlastingSlowStart(t lb.Timing) lb.Timing {
	for t.MaxRetries < MaxRetries && soonestReadmission(t) < slowStart {
		t.MaxRetries++
	}
	return t
}

// soonestReadmission is the shortest time from a server's first passed check until it gets traffic.
func soonestReadmission(t lb.Timing) time.Duration { return seconds((t.MaxRetries - 1) * t.Delay) }

// insideShutdownDelay tightens the timings, so that a stopping server is out before it closes its port.
func (s solver) insideShutdownDelay(t lb.Timing) (_ lb.Timing, tightened bool) {
	if s.outlastsShutdown(t) {
		// A restart with a few failed requests is better than a monitor that ejects busy servers.
		if tighter, ok := s.gentlest(*s.policy.ShutdownDelay); ok && !Fragile(tighter) {
			return tighter, true
		}
	}
	return t, false
}

// Fragile reports whether timings are too twitchy for /readyz: a short etcd
// stall or a busy CPU could eject every member at once.
func Fragile(t lb.Timing) bool {
	return t.Delay < minDelay || t.MaxRetriesDown < minDown || repeat(t.MaxRetriesDown, seconds(t.Delay)) < 6*time.Second
}

func probeFor(p lb.Policy) lb.Probe {
	if p.Model != lb.Amphora || p.Probe == lb.ProbeTCP {
		return lb.Probe{Type: lb.TCP}
	}
	return lb.Probe{Type: lb.HTTPS, Path: cmp.Or(p.Path, "/readyz"), ExpectedCodes: cmp.Or(p.ExpectedCodes, lb.DefaultCodes)}
}

func timing(delay, down, up int) lb.Timing {
	return lb.Timing{Delay: delay, Timeout: delay - 1, MaxRetriesDown: down, MaxRetries: up}
}

type solver struct {
	policy         lb.Policy
	probe          lb.Probe
	servers        Servers
	connectTimeout time.Duration
}

func (s solver) predict(t lb.Timing) Prediction {
	return Predict(s.policy.Model, lb.Settings{Probe: s.probe, Timing: t}, s.connectTimeout).For(s.servers)
}

// outlastsShutdown reports whether the probe sees a shutdown, but only after the port has closed.
func (s solver) outlastsShutdown(t lb.Timing) bool {
	out := s.predict(t).Detect[Unready]
	return s.policy.ShutdownDelay != nil && out != Never && out > *s.policy.ShutdownDelay
}

// gentlest takes the longest delay, then the most failures, then the most
// successes that meet the objectives and eject a not-ready server in time.
func (s solver) gentlest(unreadyWithin time.Duration) (lb.Timing, bool) {
	fits := func(delay, down, up int) bool {
		p := s.predict(timing(delay, down, up))
		return p.WorstDetect() <= s.policy.DetectWithin && p.Readmit <= s.policy.ReadmitWithin &&
			p.Detect[Unready] <= unreadyWithin
	}
	if !fits(minDelay, minDown, 1) {
		return lb.Timing{}, false
	}
	delay := largest(minDelay, MaxDelay, func(n int) bool { return fits(n, minDown, 1) })
	down := largest(minDown, MaxRetries, func(n int) bool { return fits(delay, n, 1) })
	up := largest(1, MaxRetries, func(n int) bool { return fits(delay, down, n) })
	return timing(delay, down, up), true
}

// largest bisects for the last n that fits, given that low does. Every
// predicted time grows with every timing.
func largest(low, high int, fits func(n int) bool) int {
	for low < high {
		if middle := (low + high + 1) / 2; fits(middle) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low
}
