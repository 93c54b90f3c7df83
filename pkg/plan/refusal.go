package plan

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Servers that refuse the probe's request, as with 403, begin to one at a time. Each then fails the probe while
// it serves clients well, and with the last one the pool is empty. These rules leave HTTPS before that.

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

// Prompted returns the step that the watch's latest verdicts call for, if there is one. It
// goes by the last observation, so that an outlier that cannot be set aside costs no request.
func Prompted(in Input) (Decision, bool) {
	in.Progress.Begin(in.Want)
	d := Decide(in)
	return d, d.Verdict == Act && (d.watched || d.prompted)
}
