package rule

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// VerdictOn returns what the member watch says of a member. A report that is out of date says Unseen.
func (v *View) VerdictOn(m lb.Member) verdict.Member {
	if !v.Verdicts.Current(v.Now) {
		return verdict.Member{ID: m.ID}
	}
	return v.Verdicts.Of(m.ID)
}

// WatchTellsMembersApart reports whether there is a member watch, and the servers' certificates let it work.
func (v *View) WatchTellsMembersApart() bool { return v.Verdicts != nil && len(v.Verdicts.Members) > 0 }

// Vanished reports whether a member is silent, and its host accepts no connection. HAProxy tries another member then, and OVN does not.
func (v *View) Vanished(m verdict.Member) bool {
	// A server without etcd is silent for seconds before each error, and no dial reaches it once it is out of rotation.
	return !v.OnOVN() && m.State == verdict.Failing && m.Silent && !m.Listens && m.Status < lb.StatusServerError
}

// BalancerSilent reports whether the load balancer itself accepts no connection, which says nothing of any member.
func (v *View) BalancerSilent() bool {
	return !v.OnOVN() && v.Verdicts != nil && v.Verdicts.Silent && !v.Verdicts.Accepting
}
