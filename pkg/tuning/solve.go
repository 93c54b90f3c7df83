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
)

var (
	// ErrNoHTTPS is the error for probe: https on the OVN model.
	ErrNoHTTPS = errors.New("OVN can only probe with TCP; use auto or tcp")

	errNoModel = errors.New("the provider's way of counting probes is unknown; " +
		"set providers.NAME.model to amphora or ovn in the config file")
)

// Solution is the monitor that a policy asks for.
type Solution struct {
	lb.Settings
	// Why explains the settings, a sentence at a time.
	Why []string
	// Advice lists what the operator should change elsewhere.
	Advice []string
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
// explicit timings. The probe is HTTPS where policy and model allow. A TCP check
// never outlasts an HTTPS one, so the timings also serve the TCP fallback.
func Solve(p lb.Policy, connectTimeout time.Duration) (Solution, error) {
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

	s := solver{policy: p, probe: probeFor(p), connectTimeout: connectTimeout}
	if p.Timing != nil {
		return s.explain(*p.Timing, false), nil
	}
	t, _ := s.gentlest(Never) // no obstacle, so there is one
	if limit := p.ShutdownDelay; limit != nil && s.outlastsShutdown(t) {
		// A restart with a few failed requests is better than a monitor that ejects busy servers.
		if tighter, ok := s.gentlest(*limit); ok && !Fragile(tighter) {
			return s.explain(tighter, true), nil
		}
	}
	return s.explain(t, false), nil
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
	return lb.Probe{Type: lb.HTTPS, Path: cmp.Or(p.Path, "/readyz"), ExpectedCodes: cmp.Or(p.ExpectedCodes, "200")}
}

func timing(delay, down, up int) lb.Timing {
	return lb.Timing{Delay: delay, Timeout: delay - 1, MaxRetriesDown: down, MaxRetries: up}
}

type solver struct {
	policy         lb.Policy
	probe          lb.Probe
	connectTimeout time.Duration
}

func (s solver) predict(t lb.Timing) Prediction {
	return Predict(s.policy.Model, lb.Settings{Probe: s.probe, Timing: t}, s.connectTimeout)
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
