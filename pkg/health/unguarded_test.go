package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestOnlyOurOwnObservedProbeIsUnguarded(t *testing.T) {
	const (
		wasTCP   = "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
		wasHTTPS = "lbhealth/v1/original?codes=200&path=/readyz&timing=10/5/3/5&type=HTTPS"
	)
	https := lb.Monitor{Settings: lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: "200"}}}
	disabled := https
	disabled.Disabled = true
	for name, tc := range map[string]struct {
		mode    lb.Mode
		monitor *lb.Monitor
		tag     string
		want    bool
	}{
		"ours, observed":            {lb.Observe, &https, wasTCP, true},
		"ours, enforced":            {lb.Enforce, &https, wasTCP, false},
		"ours, but disabled":        {lb.Observe, &disabled, wasTCP, false},
		"somebody else's":           {lb.Observe, &https, "theirs", false},
		"theirs, with our timings":  {lb.Observe, &https, wasHTTPS, false},
		"TCP, which needs no guard": {lb.Observe, &lb.Monitor{Settings: lb.CAPODefault()}, wasTCP, false},
		"no monitor":                {lb.Observe, nil, wasTCP, false},
	} {
		s := Describe(tuned(func(r *Reading) {
			r.Policy.Mode, r.Snapshot.Pool.Monitor, r.Snapshot.Pool.Tags = tc.mode, tc.monitor, []string{tc.tag}
		}))
		warns, condition := s.UnguardedWarning() != nil, meta.IsStatusConditionTrue(s.conditions(), "ProbeUnguarded")
		if warns != tc.want || condition != tc.want {
			t.Errorf("%s: the check warns: %t, the condition holds: %t, want %t", name, warns, condition, tc.want)
		}
	}
}
