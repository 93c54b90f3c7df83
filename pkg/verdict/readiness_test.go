package verdict

import (
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestReadiness(t *testing.T) {
	for name, tc := range map[string]struct {
		state    State
		health   lb.Health
		codes    string
		hardened bool
		want     string
	}{
		"online, with no verdict":         {Unseen, lb.Online, lb.DefaultCodes, false, "ready"},
		"online, and answering 401":       {Refusing, lb.Online, lb.DefaultCodes, false, "unseen"},
		"hardened, with no verdict":       {Unseen, lb.Online, lb.DefaultCodes, true, "unseen"},
		"hardened, and ejected":           {Unseen, lb.Down, lb.DefaultCodes, true, "not ready"},
		"hardened, and silent":            {Failing, lb.Online, lb.DefaultCodes, true, "not ready"},
		"the last that is not hardened":   {Well, lb.Online, lb.DefaultCodes, true, "ready"},
		"widened, with no verdict":        {Unseen, lb.Online, lb.WideCodes, false, "unseen"},
		"widened, and failing":            {Failing, lb.Online, lb.WideCodes, false, "not ready"},
		"widened, and answering 200 anew": {Well, lb.Online, lb.WideCodes, false, "ready"},
	} {
		pool := lb.Pool{Name: "pool", Monitor: &lb.Monitor{}, Members: []lb.Member{{ID: "a", Name: "pool-a", Health: tc.health}}}
		pool.Monitor.Probe = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: tc.codes}
		ready, unseen := Readiness(&Report{Members: []Member{{ID: "a", State: tc.state}}}, pool, lb.Cluster{}, tc.hardened)
		got := "not ready"
		if ready["a"] {
			got = "ready"
		} else if unseen["a"] {
			got = "unseen"
		}
		if got != tc.want || len(ready)+len(unseen) != 1 {
			t.Errorf("%s: got ready %v and unseen %v, want %s", name, ready, unseen, tc.want)
		}
	}
}
