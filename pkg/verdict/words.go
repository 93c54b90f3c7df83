package verdict

import (
	"fmt"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Name returns what a message calls a member, such as "Machine prod-cp-x7k2 (10.6.0.12)".
func Name(m lb.Member, pool lb.Pool, cluster lb.Cluster) string {
	return lb.Printable(fmt.Sprintf("Machine %.100s (%.50s)", pool.MachineName(m, cluster), m.Address))
}

// Problem says in a few words what is wrong with the member.
func (m Member) Problem() string {
	switch {
	case m.State == Unseen:
		return "the monitor has ejected it"
	case m.State == Stopping:
		return "it is shutting down"
	case m.Checks != "":
		return m.Checks
	case m.Silent:
		return lb.NoAnswer.String()
	case !m.LostAt.IsZero():
		return "it has stopped"
	case m.Status == statusOK:
		return "it failed moments ago"
	}
	return fmt.Sprint("HTTP ", m.Status)
}

// Refusal names a staying member that refuses the probe's request. It is empty if there is none.
func (r *Report) Refusal(probe lb.Probe, pool lb.Pool, cluster lb.Cluster) string {
	for _, m := range pool.Members {
		v := r.Of(m.ID)
		if v.State == Refusing && probe.Path == r.Path && !probe.Accepts(v.Status) && !pool.ExpectedToFail(m, cluster) {
			return fmt.Sprintf("%s answers %d to an anonymous request for %s", Name(m, pool, cluster), v.Status, lb.Printable(r.Path))
		}
	}
	return ""
}
