package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rotation"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// Decide returns the one next thing to do. It changes nothing.
func (s *State) Decide(in rule.Input) rule.Decision {
	p := s.planners(in)
	d := p.decide()
	// No change in Octavia or Kubernetes announces what depends on the clock or on the endpoint.
	if d.Kind != rule.Acting && !in.Cluster.Deleting {
		d.After = rule.Soonest(d.After, p.rotation.NextLook(), p.monitor.NextLook())
	}
	return *d
}

// StepFromWatch returns the step that the watch's latest verdicts call for, if there is one. It
// goes by the last observation, so that an outlier that cannot be set aside costs no request.
func (s *State) StepFromWatch(in rule.Input) (rule.Decision, bool) {
	next := s.Clone()
	next.BeginReconcile(in.Want)
	d := next.Decide(in)
	return d, d.Kind == rule.Acting && (d.FromWatch || d.Step.Intent == lb.NarrowCodes)
}

// UnsafeToExit reports whether a trial is left, or a member that needs a controller, or a write whose effect has not been seen.
func (s *State) UnsafeToExit(in rule.Input) bool {
	in.Leaving = true
	return s.planners(in).unsafeToExit()
}

// DrainUrgentFor is how long a drain that has to wait is hurried. That outlasts a usual change.
// A load balancer that stays pending must not use up the rate limit.
const DrainUrgentFor = 10 * time.Second

// AwaitsDrain reports whether a member is to be drained, and is still in rotation.
func (s *State) AwaitsDrain(in rule.Input) bool {
	// This runs at every reading, so build the planners only if a Machine is departing.
	return slices.ContainsFunc(in.Cluster.Machines, lb.Machine.Departing) && s.planners(in).rotation.AwaitsDrain()
}

// Servers returns what is known of the servers that the timings have to allow for.
func (s *State) Servers(in rule.Input) tuning.Servers { return rule.NewView(in, &s.History).Servers() }

// SampleRequest asks for anonymous requests to the endpoint.
type SampleRequest struct {
	Path     string
	Requests int
	// After is how long to wait first.
	After time.Duration
}

// SampleNeeded returns the sample to take before Decide, if there is one. Decide does
// without it if it must. alarmed says that the caller suspects an empty pool.
func (s *State) SampleNeeded(in rule.Input, alarmed bool) (SampleRequest, bool) {
	p := s.planners(in)
	if p.Cluster.Deleting || p.Leaving || p.Snapshot.Busy() || p.Monitor == nil || p.Probing() && p.EndpointHangs() {
		return SampleRequest{}, false
	}
	// A sample waits for a frozen member, and clients wait for these steps.
	if p.Verdicts != nil {
		if d := p.decide(); d.Kind == rule.Acting && d.FromWatch {
			return SampleRequest{}, false
		}
	}
	request := SampleRequest{Path: cmp.Or(p.Want.Settings.Path, "/readyz"), Requests: rule.SmallSample}
	if p.Probing() {
		request.Path = cmp.Or(p.Monitor.Path, "/readyz")
	}
	closing := !s.History.Endpoint.ClosedSince.IsZero()
	latest, fresh := p.FreshSample()
	switch {
	case !fresh:
		mayBeEmpty := p.Probing() && (alarmed || closing || p.Pool.Emptied())
		return request, mayBeEmpty || p.rotation.NeedsSample() || p.monitor.NeedsSample() || p.AccessNeedsSample()
	case p.Probing() && closing && !p.Pool.Emptied() && !p.EndpointKeepsClosing():
		request.After = time.Second
		return request, true
	}
	request.Requests = rule.LargeSample
	return request, latest.Requests < rule.LargeSample && p.rotation.NeedsLargeSample()
}

// Attention says which news of a load balancer can make a step due, and how soon. It is for scheduling.
type Attention struct {
	// MayFailOpen is set if the pool has a probe that we would withdraw if it emptied the pool.
	MayFailOpen bool
	// EjectsSlowly is set if that probe fails a server that answers 500, but only after clients have waited too long.
	EjectsSlowly bool
	// PoolEmpty is set if Octavia shows members that fail, and none that passes.
	PoolEmpty bool
	// AllOnline is set if Octavia shows every member ONLINE that is not disabled.
	AllOnline bool
	// Unfinished is set while a swap is under way, or a member is out of rotation or on its way back.
	Unfinished bool
	// FollowsWatch is set if a step can fall due on the watch's verdicts while they stay the same and no server fails.
	FollowsWatch bool
}

// A monitor that ejects within this time empties the pool before the endpoint watch could tell more.
const quickEjectionSeconds = 10

// AttentionFor returns what the pool needs in this mode.
func AttentionFor(pool lb.Pool, mode lb.Mode) Attention {
	writes, m := mode != lb.Observe, pool.Monitor
	return Attention{
		MayFailOpen:  writes && m.AsksMoreThanTCP(),
		EjectsSlowly: m != nil && m.Type == lb.HTTPS && m.Delay*m.MaxRetriesDown > quickEjectionSeconds && !m.Accepts(lb.StatusServerError),
		PoolEmpty:    pool.Count(lb.Member.Failing) > 0 && !slices.ContainsFunc(pool.Members, lb.Member.Healthy),
		AllOnline:    pool.Count(func(m lb.Member) bool { return !m.Disabled && !m.Healthy() }) == 0,
		Unfinished:   writes && record.PhaseOf(pool) != record.Steady || rotation.AnyChanged(pool),
		FollowsWatch: rotation.FollowsWatch(pool) || pool.Widened(),
	}
}
