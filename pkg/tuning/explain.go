package tuning

import (
	"fmt"
	"strconv"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const (
	usualShutdownDelay = 15 * time.Second
	shutdownMargin     = 5 * time.Second
)

// Format writes a time in seconds, as monitors count it ("90s"), or "never".
func Format(d time.Duration) string {
	if d == Never {
		return "never"
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
}

func (s solver) explain(t lb.Timing, tightened bool) Solution {
	predicted := s.predict(t)
	out := Solution{Settings: lb.Settings{Probe: s.probe, Timing: t}}
	out.Why = append([]string{s.whyProbe(predicted)}, s.whyTiming(t, predicted)...)

	if unready := predicted.Detect[Unready]; unready != Never {
		flag := "--shutdown-delay-duration=" + Format(advisedShutdownDelay(unready))
		if s.policy.ShutdownDelay == nil || s.outlastsShutdown(t) {
			out.WantedShutdownDelay = advisedShutdownDelay(unready)
		}
		switch limit := s.policy.ShutdownDelay; {
		case limit == nil:
			out.Why = append(out.Why, fmt.Sprintf("A stopping API server is out within %s, so with %s a restart fails no new connection.",
				Format(unready), flag))
		case s.outlastsShutdown(t):
			out.Advice = append(out.Advice, fmt.Sprintf("Run the API server with %s: it now stops listening after %s, but ejecting it takes up to %s.",
				flag, Format(*limit), Format(unready)))
		case tightened:
			out.Why = append(out.Why, fmt.Sprintf("The timings are tighter than the objectives need, so that a stopping API server is out within its shutdown delay of %s.",
				Format(*limit)))
		default:
			out.Why = append(out.Why, fmt.Sprintf("A stopping API server is out within %s, inside its shutdown delay of %s.",
				Format(unready), Format(*limit)))
		}
	}
	if s.probe.Type == lb.HTTPS && Fragile(t) {
		out.Advice = append(out.Advice, "A short etcd stall or a busy CPU can eject every member at these timings. "+
			"Allow at least 2 failures, 2s apart and 6s in all (detectWithin: 12s).")
	}
	if s.policy.Timing != nil && !predicted.SeesReadiness() && outlastingSlowStart(t) != t {
		out.Advice = append(out.Advice, fmt.Sprintf("Set maxRetries: %d. This probe cannot see readiness, and readmits a server %s after its port opens, "+
			"although a start can take %s.", outlastingSlowStart(t).MaxRetries, Format(soonestReadmission(t)), Format(slowStart)))
	}
	if s.policy.Model == lb.OVN {
		out.Advice = append(out.Advice, optInAdvice(s.policy)...)
	}
	if s.policy.PoolAlgorithm == "LEAST_CONNECTIONS" {
		out.Advice = append(out.Advice, "Use ROUND_ROBIN: LEAST_CONNECTIONS sends nearly every new connection to a server that has just restarted, "+
			"ready or not, and hides the other servers from the member watch.")
	}
	return out
}

func explainLone() Solution {
	return Solution{Settings: lb.CAPODefault(), Why: []string{
		"A lone server's clients have nowhere else to go. Ejecting it gains nothing, and keeps them out until it is readmitted.",
		"So it keeps CAPO's monitor, which rides out a restart that closes the port for up to 20s. The objectives play no part.",
	}}
}

// optInAdvice says what the two options that disable a member would gain on OVN.
func optInAdvice(p lb.Policy) (advice []string) {
	const needs = " It needs the controller, and an OVN provider from 3.1.1 on, except 4.0.0."
	if !p.EjectOutliers {
		advice = append(advice, "Set ejectOutliers: true, to take out within seconds a server that has lost etcd, is frozen, or whose hypervisor has died. "+
			"OVN never ejects those."+needs)
	}
	if !p.Drain {
		advice = append(advice, "Set drain: true, so that a machine that is being replaced gets no new connections while it loses etcd."+needs)
	}
	return advice
}

func advisedShutdownDelay(unready time.Duration) time.Duration {
	if unready < usualShutdownDelay {
		return usualShutdownDelay
	}
	return unready + shutdownMargin
}

func (s solver) whyProbe(predicted Prediction) string {
	const blind = "A server that listens but cannot serve stays in the pool, and a shutdown delay does not help."
	switch {
	case s.policy.Model == lb.OVN:
		return "OVN can only probe with TCP, from the member's own hypervisor. It sees neither a server that listens but cannot serve, nor one whose hypervisor has died."
	case s.probe.Type == lb.TCP:
		return "The policy asks for TCP. " + blind
	case s.servers.Hardened:
		return fmt.Sprintf("With anonymous access off, readiness is unseen: a server answers 401 whether it is ready or not. "+
			"%s still sees one that hangs, which TCP never ejects.", s.probe)
	case !predicted.SeesReadiness():
		return fmt.Sprintf("%s sees a server that hangs, but not one that is shutting down; /readyz with the default codes sees both.", s.probe)
	}
	return fmt.Sprintf("%s sees a server that listens but cannot serve, which TCP never ejects.", s.probe)
}

func (s solver) whyTiming(t lb.Timing, predicted Prediction) []string {
	detect, readmit := Format(predicted.WorstDetect()), Format(predicted.Readmit)
	if s.policy.Timing != nil {
		return []string{fmt.Sprintf("The timings are explicit, so the objectives play no part: they eject within %s and readmit within %s.", detect, readmit)}
	}
	if !predicted.SeesReadiness() && s.keepsCAPOsTimings() {
		return []string{
			fmt.Sprintf("The probe cannot see readiness, and a starting server can listen for %s before it serves. So an ejected server has to stay out for longer than that.", Format(slowStart)),
			"A quick ejection would then turn a few short restarts into an empty pool. It would save no request either, as HAProxy passes over a closed port.",
			fmt.Sprintf("So the timings stay CAPO's: they eject within %s and readmit within %s. Set detectWithin to eject sooner all the same.", detect, readmit),
		}
	}
	back := fmt.Sprintf("After %s it is back, within %s (readmitWithin: %s).", successes(t.MaxRetries), readmit, Format(s.policy.ReadmitWithin))
	if predicted.Readmit > s.policy.ReadmitWithin {
		back = fmt.Sprintf("The probe cannot see readiness, and a starting server can listen for %s before it serves. So it takes %s to come back, %s to %s, "+
			"which overrides readmitWithin: %s.", Format(slowStart), successes(t.MaxRetries), Format(soonestReadmission(t)), readmit, Format(s.policy.ReadmitWithin))
		if soonestReadmission(t) < slowStart {
			back += " Octavia allows no more."
		}
	}
	return []string{
		fmt.Sprintf("A delay of %ds is the longest that fits with at least two failures to eject; the timeout is just below it.", t.Delay),
		fmt.Sprintf("After %d failures a member is out, within %s (detectWithin: %s).", t.MaxRetriesDown, detect, Format(s.policy.DetectWithin)),
		back,
	}
}

func successes(n int) string {
	if n == 1 {
		return "1 success"
	}
	return fmt.Sprintf("%d successes", n)
}
