package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// goodFiles all mean the same.
var goodFiles = map[string]string{
	"plain":    "version: 1\ndefaults:\n  probe: https\n  detectWithin: 12s\n  expectedCodes: 200,204\n",
	"Windows":  "\uFEFF---\r\ndefaults:\r\n  probe: HTTPS\r\n  detectWithin: 12\r\n  expectedCodes: 200, 204\r\n...\r\n",
	"quoted":   "version: \"1\"\ndefaults: {probe: 'Https', detectWithin: \"12\", expectedCodes: [200, 204], drain: yes}\n---\n",
	"empty":    "defaults:\n  path:\n  timings: {}\nproviders:\n  ovn:\n  amphora: {probe: https, detectWithin: 12 s, expectedCodes: '200,204'}\nprofiles:\n",
	"anchors":  "x-a: &a {detectWithin: &t 12, probe: tcp}\nx-b: &b {expectedCodes: '200,204', detectWithin: 50}\ndefaults:\n  <<: [*a, *b]\n  probe: https\n  shutdownDelay: *t\n",
	"JSON":     "{\n\t\"defaults\": {\"detectWithin\": 12.0, \"expectedCodes\": \"200,204\"}\n}",
	"explicit": "defaults:\n  expectedCodes: 200,204\n  timings: {delay: 3s, timeout: '2', maxRetries: '3', maxRetriesDown: 2}\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range goodFiles {
		const want = "enforce, HTTPS /readyz expecting 200,204 3/2/2/3, drain true"
		if got := outcome(mustParse(t, text), Selection{Provider: "amphora"}); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for _, text := range []string{"", "# nothing\n", "---\n", "{}"} {
		if got, want := outcome(mustParse(t, text), Selection{Provider: "ovn"}), outcome(Default(), Selection{Provider: "ovn"}); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func timings(delay, timeout, up string) string {
	return fmt.Sprintf("defaults: {timings: {delay: %s, timeout: %s, maxRetries: %s, maxRetriesDown: 2}}", delay, timeout, up)
}

// malformed files are those that the schema refuses too.
var malformed = map[string]string{
	"version: 2":                               `version: "2" is not known`,
	"default: {}":                              "default: unknown key; did you mean defaults?",
	"mode: observe":                            "mode: unknown key; it belongs directly under defaults",
	"[a]":                                      "must be a mapping",
	"defaults: observe":                        "defaults: must be a mapping",
	"defaults: {detect_within: 9}":             "did you mean detectWithin?",
	"defaults: {delay: 9}":                     "it belongs under timings",
	"defaults: {httpVersion: 1.1}":             "unknown key; use detectWithin, drain,",
	"profiles: {a: {model: ovn}}":              "it belongs under providers.NAME",
	"profiles: {'a b': {}}":                    "a name is up to 63",
	"providers: {f5: {model: f5}}":             "use amphora or ovn",
	"defaults: {mode: off}":                    "use enforce, observe or disabled",
	"defaults: {mode: }":                       "has no value",
	"providers: {ovn: {probe: null}}":          "has no value",
	"profiles: {a: {drain: ~}}":                "has no value",
	"defaults: {ejectOutliers: }":              "has no value",
	"defaults: {probe: [tcp]}":                 "must be a single value",
	"defaults: {drain: maybe}":                 "use true or false",
	"defaults: {poolAlgorithm: RANDOM}":        "use ROUND_ROBIN,",
	"defaults: {detectWithin: soon}":           "is not a duration",
	"defaults: {detectWithin: 20000}":          "more than an hour",
	"defaults: {shutdownDelay: -1}":            "is negative",
	"defaults: {path: readyz}":                 "must start with /",
	"defaults: {path: /}":                      "answers 403",
	"defaults: {path: '/readyz?a&b'}":          "&amp;",
	"defaults: {path: '/readyz x'}":            "must not contain ' '",
	"defaults: {path: '/readyz#x'}":            "must not contain '#'",
	"defaults: {path: '/readyz%2'}":            "must not contain '%'",
	"defaults: {expectedCodes: 2xx}":           "use one status",
	"defaults: {expectedCodes: '200-204,401'}": "use one status",
	"defaults: {expectedCodes: 401}":           "leaves out 200",
	"defaults: {timings: {delay: 5}}":          "add timeout, maxRetries, maxRetriesDown",
	timings("0", "1", "2"):                     "delay: 0s is not valid",
	timings("1.5", "1", "2"):                   "use whole seconds",
	timings("3000000", "1", "2"):               "more than an hour",
	timings("null", "1", "2"):                  "delay:",
	timings("5", "0", "2"):                     "timeout: 0s is not valid",
	timings("5", "4", "0"):                     "from 1 to 10",
	timings("5", "4", "11"):                    "from 1 to 10",
}

// unsound files are those that only the parser refuses.
var unsound = map[string]string{
	timings("5", "6", "2"):                                  "timeout: 6s is longer than the delay",
	"defaults: {expectedCodes: 204-200}":                    "leaves out 200",
	"defaults: {mode: observe, mode: enforce}":              "already set on line 1",
	"defaults: {detectWithin: 3s}":                          "defaults.detectWithin: 3s is too short for amphora; the least it can do is 8s",
	"profiles: {a: {readmitWithin: 0}}":                     "profiles.a.readmitWithin: 0s is too short for ovn; the least it can do is 2s",
	"providers: {amphora: {detectWithin: 7}}":               "the least it can do is 8s",
	"providers: {ovn: {probe: https}}":                      "providers.ovn.probe: OVN can only probe with TCP",
	"providers: {ovn: {poolAlgorithm: ROUND_ROBIN}}":        "ovn cannot do ROUND_ROBIN",
	"providers: {octavia: {poolAlgorithm: SOURCE_IP_PORT}}": "amphora cannot do SOURCE_IP_PORT",
	"providers: {ovn: {model: amphora}}":                    "ovn always follows the ovn model",
	"providers: {ovn: {}, OVN: {}}":                         "already set",
	"providers: {amfora: {mode: observe}}":                  "did you mean amphora?",
	"providers: {f5: {detectWithin: 30}}":                   "add model",
	"providers: {f5: {mode: enforce}}":                      "add model",
}

func TestRefusals(t *testing.T) {
	for _, files := range []map[string]string{malformed, unsound} {
		for text, want := range files {
			_, err := Parse("c.yaml", []byte(text))
			if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:1: ") || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q on line 1", text, err, want)
			}
		}
	}
}

func TestEveryErrorAtOnce(t *testing.T) {
	_, err := Parse("c.yaml", []byte(`providers:
  ovn:
    detectWithin: 5s
defaults:
  prob: tcp
  timings:
    delay: 0
    timeout: 4
    max_retries: 2
    maxRetriesDown: 2
---
defaults: {}
`))
	want := `c.yaml:3: providers.ovn.detectWithin: 5s is too short for ovn; the least it can do is 6s
c.yaml:5: defaults.prob: unknown key; did you mean probe?
c.yaml:7: defaults.timings.delay: 0s is not valid; use whole seconds, at least 1
c.yaml:9: defaults.timings.max_retries: unknown key; did you mean maxRetries?
c.yaml:12: a second YAML document starts here; keep everything in one`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestLoadRefusesWholeFiles(t *testing.T) {
	bomb, profiles := "x-0: &a0 [a, a]\n", "profiles:\n"
	for i := 1; i <= 101; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		profiles += fmt.Sprintf("  p%d:\n", i)
	}
	path := filepath.Join(t.TempDir(), "c.yaml")
	for _, tc := range []struct{ text, want string }{
		{strings.Repeat("#", 1<<20+1), "c.yaml: the file is larger than 1 MiB"},
		{"", "c.yaml: the file is empty"},
		{" \r\n", "c.yaml: the file is empty"},
		{bomb, "too many values"},
		{"defaults: &a {<<: *a}", "too many values"},
		{"version:\u00a01\ndefaults: {}", "c.yaml:1: not valid YAML: a no-break space"},
		{"```yaml\nversion: 1\n```", "c.yaml:1: not valid YAML: a Markdown fence"},
		{profiles, "the limit is 100"},
		{"defaults:\n\tmode: observe", "c.yaml:2: not valid YAML: found character that cannot start any token; indent with spaces"},
	} {
		if err := os.WriteFile(path, []byte(tc.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

// A file that loads without a warning has a valid monitor for every provider and profile.
func FuzzParse(f *testing.F) {
	f.Add(layered)
	for _, text := range goodFiles {
		f.Add(text)
	}
	for text := range unsound {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("c.yaml", []byte(text))
		if err != nil {
			checkPrintable(t, err)
			return
		}
		if len(c.Warnings()) > 0 {
			return
		}
		for _, provider := range []string{"amphora", "octavia", "ovn"} {
			for _, profile := range append(c.Profiles(), "") {
				p, err := c.Policy(Selection{Provider: provider, Profile: profile})
				if err != nil {
					t.Fatal(err)
				}
				s, err := tuning.Solve(p, tuning.Servers{}, 0)
				if err != nil || s.Timeout < 1 || s.Timeout > s.Delay || min(s.MaxRetries, s.MaxRetriesDown) < 1 ||
					max(s.MaxRetries, s.MaxRetriesDown) > 10 || strings.ContainsAny(s.Path+s.ExpectedCodes, "& \n") {
					t.Fatalf("%s, profile %q: %s, %v", provider, profile, s, err)
				}
			}
		}
	})
}
