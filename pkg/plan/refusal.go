package plan

import (
	"time"

	"github.com/lbhealth/lbhealth/pkg/internal/verdict"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A control plane is hardened one server at a time. Each then fails the probe while it
// serves clients well, and with the last one the pool is empty. These rules leave HTTPS before that.

// restartTakes is longer than a server needs to restart and be readmitted.
const restartTakes = 30 * time.Second

// probeRefused withdraws a probe that a server has begun to refuse.
func probeRefused(s *situation) *Decision {
	if !s.probing() {
		return nil
	}
	refusal := s.refusal(s.monitor.Probe)
	if refusal == "" {
		return nil
	}
	d := s.withdraw(lb.AnonymousDenied, "%s", refusal)
	d.watched = true
	return d
}

// refusal names a server that the watch sees refusing the probe. It is empty if there is none.
func (s *situation) refusal(probe lb.Probe) string {
	if !s.Verdicts.Current(s.Now) {
		return ""
	}
	return s.Verdicts.Refusal(probe, s.pool, s.Cluster)
}

// refusalSeen spares a preflight whose result the watch knows.
func refusalSeen(s *situation) *Decision {
	refusal := s.refusal(s.Want.Settings.Probe)
	if refusal == "" {
		return nil
	}
	return decline(lb.AnonymousDenied, 0, "%s; %s", refusal, howToOpen)
}

// othersNeverCameBack withdraws the probe when all members but one have been restarted and
// have not passed it since. The monitor ejects a server while it restarts, and no new
// connection can reach it after that, so its 401 is never seen.
func othersNeverCameBack(s *situation) *Decision {
	if !s.probing() || s.Want.Insist {
		return nil
	}
	stopped := s.members(func(m lb.Member) bool { return m.Failing() && !s.departing(m) && s.verdictOn(m).State == verdict.Gone })
	if len(stopped) < 2 || s.pool.Count(s.staysHealthy) != 1 {
		return nil
	}
	for _, m := range stopped {
		if s.elapsed(s.verdictOn(m).LostAt) >= restartTakes {
			d := s.withdraw(lb.TooFewMembers, "%d servers have stopped and not passed %s since, as happens when anonymous access is turned off, and one is left", len(stopped), s.monitor.Probe)
			d.watched = true
			return d
		}
	}
	return nil
}

// Prompted returns the step that the watch's latest verdicts call for, if there is one. It
// goes by the last observation, so that an outlier that cannot be set aside costs no request.
func Prompted(in Input) (Decision, bool) {
	in.Progress.Begin(in.Want)
	d := Decide(in)
	return d, d.Verdict == Act && d.watched
}
