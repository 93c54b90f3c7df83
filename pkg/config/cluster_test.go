package config

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestTheEndpointPatternGivesEachClusterItsAddress(t *testing.T) {
	c, err := Parse("c.yaml", []byte(`defaults: {endpoint: "https://{name}.{namespace}.svc:6443"}`))
	if err != nil {
		t.Fatal(err)
	}
	for want, s := range map[string]Selection{
		"kube-ab12c.magnum-system.svc:6443": {Namespace: "magnum-system", Name: "kube-ab12c"},
		"own.example":                       {Namespace: "a", Name: "b", Annotations: map[string]string{"lbhealth/endpoint": "own.example"}},
		"":                                  {Name: "a load balancer's name"},
	} {
		if p, err := c.Policy(s); err != nil || p.Endpoint != want {
			t.Errorf("got %q, %v; want %q", p.Endpoint, err, want)
		}
		if got := c.Salvage(s).Endpoint; got != want {
			t.Errorf("salvaged %q, want %q", got, want)
		}
	}
}

func TestBadEndpointsAndIdleTimeouts(t *testing.T) {
	for setting, want := range map[string]string{
		`endpoint: {name}`:          "must be in quotes",
		`endpoint: proxy.example`:   "needs {name}",
		`endpoint: "{name}.{zone}"`: "must be HOST or HOST:PORT",
		`idleTimeout: 10s`:          "at least Octavia's own 50s",
		`idleTimeout: 3600000`:      "more than a day; a bare number counts seconds",
	} {
		if _, err := Parse("c.yaml", []byte("defaults:\n  "+setting)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestAMisplacedSettingIsReportedUnlessItHoldsAnyway(t *testing.T) {
	for _, c := range []struct {
		label, annotation string
		reported          bool
	}{{"observe", "", true}, {"enforce", "", false}, {"observe", "observe", false}, {"enforce", "observe", true}, {"observe", "disabled", false}} {
		s := Selection{Provider: "amphora", Misplaced: []lb.Misplaced{{Place: "label lbhealth/mode", Setting: "mode", Value: c.label}}}
		if c.annotation != "" {
			s.Annotations = map[string]string{"lbhealth/mode": c.annotation}
		}
		_, err := Default().Policy(s)
		if (err != nil) != c.reported || err != nil && err.Error() != "label lbhealth/mode is not read; remove it, and use the annotation lbhealth/mode" {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestALabelThatNamesNoSettingIsLeftAlone(t *testing.T) {
	s := Selection{Provider: "amphora", Misplaced: []lb.Misplaced{{Place: "label lbhealth/wave", Setting: "wave", Value: "1"}}}
	if _, err := Default().Policy(s); err != nil {
		t.Error(err)
	}
}
