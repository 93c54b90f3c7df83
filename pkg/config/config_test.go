package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

func mustParse(t testing.TB, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return c
}

// outcome sums up where a selection leads, or returns the error's text.
func outcome(c *Config, s Selection) string {
	p, err := c.Policy(s)
	if err != nil {
		return err.Error()
	}
	if p.Model == "" {
		return fmt.Sprintf("%s, no model", p.Mode)
	}
	solution, err := tuning.Solve(p, tuning.Servers{}, 0)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s, %s, drain %t", p.Mode, solution.Settings, p.Drain)
}

func TestBuiltIn(t *testing.T) {
	const amphora = "enforce, HTTPS /readyz 5/4/2/2, drain true"
	for provider, want := range map[string]string{
		"amphora": amphora, "amphorav1": amphora, "amphorav2": amphora, "octavia": amphora, "Amphora": amphora,
		"ovn": "enforce, TCP 2/1/2/10, drain false", "f5": "observe, no model", "": "observe, no model",
	} {
		if got := outcome(Default(), Selection{Provider: provider}); got != want {
			t.Errorf("%q: got %s, want %s", provider, got, want)
		}
	}
}

const layered = `defaults:
  timings: {delay: 7, timeout: 7, maxRetries: 1, maxRetriesDown: 3}
  shutdownDelay: 30
providers:
  amphora:
    detectWithin: 30
  octavia:
    drain: false
  acme:
    model: ovn
  f5:
    mode: disabled
profiles:
  strict:
    probe: https
  spread:
    poolAlgorithm: least_connections
  pinned:
    timings: {delay: 9, timeout: 8, maxRetries: 2, maxRetriesDown: 2}
    detectWithin: 1
`

func TestLayers(t *testing.T) {
	c := mustParse(t, layered)
	type notes = map[string]string
	for _, tc := range []struct {
		selection Selection
		want      string
	}{
		{Selection{Provider: "ovn"}, "enforce, TCP 7/7/3/1, drain false"},
		{Selection{Provider: "acme"}, "enforce, TCP 7/7/3/1, drain false"},
		{Selection{Provider: "amphorav2"}, "enforce, HTTPS /readyz 8/7/2/1, drain true"},
		{Selection{Provider: "octavia"}, "enforce, HTTPS /readyz 8/7/2/1, drain false"},
		{Selection{Provider: "amphora", Profile: "pinned"}, "enforce, HTTPS /readyz 9/8/2/2, drain true"},
		{Selection{Provider: "amphora", ShutdownDelay: new(8 * time.Second)}, "enforce, HTTPS /readyz 4/3/2/2, drain true"},
		{Selection{Provider: "f5"}, "disabled, no model"},
		{Selection{Provider: "f5", Annotations: notes{"lbhealth/mode": "enforce"}}, "observe, no model"},
		{Selection{Provider: "amphora", Profile: "nope", Annotations: notes{"lbhealth/profile": "strict", "lbhealth/probe": " TCP", "lbhealth/mode": "Observe", "a/b": "c"}},
			"observe, TCP 10/9/2/4, drain true"},
		{Selection{Provider: "ovn", Profile: "strict"}, "c.yaml:15: probe: OVN can only probe with TCP; use auto or tcp"},
		{Selection{Provider: "ovn", Profile: "spread"}, "c.yaml:17: poolAlgorithm: ovn cannot do LEAST_CONNECTIONS; use SOURCE_IP_PORT"},
		{Selection{Provider: "ovn", Profile: "spread", Annotations: notes{"lbhealth/mode": "disabled"}}, "disabled, TCP 7/7/3/1, drain false"},
		{Selection{Profile: "strikt"}, `--profile: unknown profile "strikt"; did you mean strict?`},
		{Selection{Annotations: notes{"lbhealth/mod": "observe", "lbhealth/probe": "icmp\x1b"}},
			"annotation lbhealth/mod: unknown key; did you mean lbhealth/mode?\n" +
				"annotation lbhealth/probe: \"icmp\uFFFD\" is not valid; use auto, https or tcp"},
		{Selection{Annotations: notes{"lbhealth/detectWithin": "9"}},
			"annotation lbhealth/detectWithin: unknown key; use lbhealth/mode, lbhealth/probe or lbhealth/profile"},
	} {
		if got := outcome(c, tc.selection); got != tc.want {
			t.Errorf("%+v:\n got %s\nwant %s", tc.selection, got, tc.want)
		}
	}
}

func TestOrigins(t *testing.T) {
	p, err := mustParse(t, layered).Policy(Selection{
		Provider: "octavia", Profile: "spread", Annotations: map[string]string{"lbhealth/mode": "observe"}, ShutdownDelay: new(time.Duration(0)),
	})
	want := map[string]string{
		"mode": "annotation lbhealth/mode", "shutdownDelay": "control plane",
		"detectWithin": "c.yaml:6", "drain": "c.yaml:8", "ejectOutliers": "built-in", "poolAlgorithm": "c.yaml:17",
		"model": "built-in", "probe": "built-in", "path": "built-in", "expectedCodes": "built-in", "readmitWithin": "built-in", "timings": "built-in",
		"endpoint": "built-in", "idleTimeout": "built-in",
	}
	if diff := cmp.Diff(want, p.Origins); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestValueThatSuitsOneProviderIsAWarning(t *testing.T) {
	got := mustParse(t, "defaults:\n  probe: https\n  detectWithin: 6s\n").Warnings()
	want := []string{
		"c.yaml:2: defaults.probe: OVN can only probe with TCP; use auto or tcp",
		"c.yaml:3: defaults.detectWithin: 6s is too short for amphora; the least it can do is 8s",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFastProfileNeedsNoFileAndIsNotFragile(t *testing.T) {
	s := Selection{Provider: "amphora", Annotations: map[string]string{"lbhealth/profile": "fast"}}
	if got, want := outcome(Default(), s), "enforce, HTTPS /readyz 2/2/3/2, drain true"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if p, _ := Default().Policy(s); tuning.Fragile(*p.Timing) {
		t.Errorf("%s is fragile", p.Timing)
	}
}

func TestBuiltInProfileIsOverriddenKeyByKey(t *testing.T) {
	builtinProfiles["trial"] = "{detectWithin: 12s, readmitWithin: 6s}"
	defer delete(builtinProfiles, "trial")
	p, err := mustParse(t, "profiles: {trial: {readmitWithin: 9}}").Policy(Selection{Provider: "amphora", Profile: "trial"})
	if err != nil || p.DetectWithin != 12*time.Second || p.ReadmitWithin != 9*time.Second || p.Origins["detectWithin"] != "built-in" {
		t.Errorf("got %+v, %v", p, err)
	}
}

func checkPrintable(t *testing.T, err error) {
	t.Helper()
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if line != lb.Printable(line) {
			t.Fatalf("unprintable error %q", line)
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	f.Add("mode", "observe")
	f.Add("profile", "pinned")
	f.Add("probe\n", "\x1b[2J")
	c := mustParse(f, layered)
	f.Fuzz(func(t *testing.T, key, value string) {
		p, err := c.Policy(Selection{Provider: "amphora", Annotations: map[string]string{"lbhealth/" + key: value}})
		if err != nil {
			checkPrintable(t, err)
			return
		}
		if key != "mode" && key != "probe" && key != "profile" {
			t.Fatalf("accepted the key %q", key)
		}
		if _, err := tuning.Solve(p, tuning.Servers{}, 0); err != nil {
			t.Fatal(err)
		}
	})
}
