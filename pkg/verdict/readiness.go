package verdict

import "github.com/lbhealth/lbhealth/pkg/lb"

// ReadinessUnseen reports whether passing the monitor is no sign that the member is ready, and its own answers give none either.
// A hardened server answers 401 whatever its health, and a widened probe passes any answer.
func (m Member) ReadinessUnseen(pool lb.Pool, hardened bool) bool {
	return m.State != Well && (m.State == Refusing || hardened || pool.Widened())
}

// Readiness says of each staying member, by its Machine's name, whether it is ready, or else that its readiness is unseen.
// It goes by Octavia's status where there is no verdict, and leaves out a member that has neither.
func Readiness(r *Report, pool lb.Pool, cluster lb.Cluster, hardened bool) (ready, unseen map[string]bool) {
	ready, unseen = make(map[string]bool, len(pool.Members)), map[string]bool{}
	for _, m := range pool.Members {
		v, machine := r.Of(m.ID), pool.MachineName(m, cluster)
		switch {
		case departing(m, pool, cluster):
		case v.State == Well || v.State == Failing || v.State == Stopping:
			ready[machine] = v.State == Well
		case pool.Monitor.Working() && m.Failing():
			ready[machine] = false
		case v.ReadinessUnseen(pool, hardened):
			unseen[machine] = true
		case pool.Monitor.Working() && m.Healthy():
			ready[machine] = true
		}
	}
	return ready, unseen
}
