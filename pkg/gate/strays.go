package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// strayFailures is how many requests without an answer are more than chance.
const strayFailures = 3

// noStrayTraffic finds requests that reach a member which Octavia shows as out of rotation.
func noStrayTraffic(in Input) (Status, string) {
	pool := in.Snapshot.Pool
	isOut := func(m lb.Member) bool { return pool.WhyOut(m) != "" }
	byMember := pool.MembersAnswering(in.Answers)
	switch {
	case pool.Count(isOut) == 0:
		return Pass, "no member is out of rotation"
	case byMember == nil:
		return Pass, "not judged: no requests told the members apart"
	}
	var problems []string
	for _, m := range pool.Members {
		own := byMember[m.ID]
		// Octavia hears of a readmission a heartbeat late.
		readmitted := m.Failing() && !m.Backup && !slices.ContainsFunc(own, func(a lb.Answer) bool { return !a.Served() })
		if isOut(m) && len(own) > 0 && !readmitted {
			problems = append(problems, fmt.Sprintf("%d of %d requests reached %s, although %s", len(own), len(in.Answers), label(m, pool, in.Cluster.Machines), pool.WhyOut(m)))
		}
	}
	// A server that is down shows no certificate. If all in rotation have answered, the failures are not theirs.
	unanswered := len(slices.DeleteFunc(slices.Clone(in.Answers), func(a lb.Answer) bool { return a.Status != 0 }))
	unheard := func(m lb.Member) bool { return len(byMember[m.ID]) == 0 }
	if i := slices.IndexFunc(pool.Members, unheard); unanswered >= strayFailures && pool.Count(unheard) == 1 && isOut(pool.Members[i]) {
		m := pool.Members[i]
		problems = append(problems, fmt.Sprintf("%d of %d requests got no answer while all others answered, so they reached %s, although %s",
			unanswered, len(in.Answers), label(m, pool, in.Cluster.Machines), pool.WhyOut(m)))
	}
	if len(problems) > 0 {
		return Fail, strings.Join(problems, "; ")
	}
	return Pass, "no request reached a member that is out of rotation"
}
