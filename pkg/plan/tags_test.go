package plan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func diff(want, got memory) string {
	return cmp.Diff(want, got, cmp.AllowUnexported(memory{}, original{}, identity{}, trial{}, rejection{}), cmpopts.EquateEmpty())
}

// golden is in pools that are out there. Add to it; never change it.
var golden = []struct {
	memory memory
	tags   []string
}{
	{memory{original: &original{}}, []string{"lbhealth/v1/original?"}},
	{
		memory{
			foreign:  []string{"capo"},
			original: &original{settings: lb.CAPODefault()},
			identity: &identity{name: "api check", from: "m0", tags: []string{"a&b", "team=x/y"}},
			trial:    &trial{probe: readyz, serving: []string{"0b9f3c1e-77aa", "5d02e6b4-19c3"}, spare: 1},
			rejection: &rejection{
				probe: readyz, reason: lb.FailedOpen, until: noon, monitor: "m1", failures: 2, interruptions: 1,
			},
			resent: wanted,
		},
		[]string{
			"capo",
			"lbhealth/v1/monitor?from=m0&name=api+check&tag=a%26b&tag=team%3Dx/y",
			"lbhealth/v1/original?timing=10/5/3/5&type=TCP",
			"lbhealth/v1/rejected?codes=200%2C401&failures=2&interruptions=1&monitor=m1&path=/readyz&reason=FailedOpen&type=HTTPS&until=20300304T120000Z",
			"lbhealth/v1/resent?timing=5/4/2/2",
			"lbhealth/v1/trial?codes=200%2C401&path=/readyz&serving=0b9f3c1e-77aa&serving=5d02e6b4-19c3&spare=1&type=HTTPS",
		},
	},
	{
		memory{original: &original{disabled: true, algorithm: "SOURCE_IP", settings: lb.Settings{Timing: wanted, Probe: lb.Probe{
			Type: "HTTP", Path: "/a?b", ExpectedCodes: "200,401", Method: "HEAD", HTTPVersion: "1.1", DomainName: "k8s.test",
		}}}},
		[]string{"lbhealth/v1/original?algorithm=SOURCE_IP&codes=200%2C401&disabled=true&domain=k8s.test&http=1.1&method=HEAD&path=/a%3Fb&timing=5/4/2/2&type=HTTP"},
	},
	{
		memory{identity: &identity{name: strings.Repeat("n", 214) + "é"}},
		[]string{"lbhealth/v1/monitor.1?C3%A9", "lbhealth/v1/monitor?name=" + strings.Repeat("n", 214) + "%"},
	},
}

func TestStoredFormat(t *testing.T) {
	for _, g := range golden {
		if d := cmp.Diff(g.tags, g.memory.tags()); d != "" {
			t.Errorf("written (-want +got):\n%s", d)
		}
		if d := diff(g.memory, recall(g.tags)); d != "" {
			t.Errorf("read (-want +got):\n%s", d)
		}
	}
}

func TestTagsRoundTrip(t *testing.T) {
	alphabet := []rune("aZ0 /?&=%+;#.,\\\"'\n\x00é世🙂")
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		text := func() string {
			runes := make([]rune, 1+r.IntN([]int{8, 255}[r.IntN(2)]))
			for i := range runes {
				runes[i] = alphabet[r.IntN(len(alphabet))]
			}
			return string(runes)
		}
		texts := func() (list []string) {
			for range r.IntN(6) {
				list = append(list, text())
			}
			slices.Sort(list)
			return slices.Compact(list)
		}
		probe := lb.Probe{Type: lb.HTTPS, Path: text(), ExpectedCodes: text(), DomainName: text()}
		timing := lb.Timing{Delay: r.IntN(1 << 31), Timeout: r.IntN(99), MaxRetries: r.IntN(11), MaxRetriesDown: r.IntN(11)}
		want := memory{
			foreign:   texts(),
			original:  &original{settings: lb.Settings{Probe: probe, Timing: timing}, disabled: r.IntN(2) == 0},
			identity:  &identity{name: text(), tags: texts(), from: text()},
			trial:     &trial{probe: probe, serving: texts(), spare: r.IntN(3)},
			rejection: &rejection{probe: probe, reason: lb.TrialFailed, until: noon.Add(time.Duration(r.IntN(1e6)) * time.Second), failures: r.IntN(99)},
		}
		tags := want.tags()
		if i := slices.IndexFunc(tags, func(tag string) bool { return len([]rune(tag)) > 255 }); i >= 0 {
			t.Fatalf("seed %d: too long for Octavia: %q", seed, tags[i])
		}
		// Octavia keeps no order.
		r.Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
		got := recall(tags)
		slices.Sort(got.foreign)
		if d := diff(want, got); d != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, d)
		}
	}
}

var unreadableTags = map[string][]string{
	"a later version": {"lbhealth/v2/original?timing=10/5/3/5&type=TCP"},
	"a later record":  {"lbhealth/v1/canary?x=1"},
	"a later field":   {"lbhealth/v1/resent?timing=5/4/2/2&jitter=1"},
	"a later reason":  {"lbhealth/v1/rejected?failures=1&interruptions=0&reason=Whim&type=HTTPS&until=20300304T120000Z"},
	"no fields":       {"lbhealth/v1/original"},
	"a bad number":    {"lbhealth/v1/trial?spare=-1&type=HTTPS"},
	"a bad escape":    {"lbhealth/v1/monitor?name=%zz"},
	"a lost chunk":    {"lbhealth/v1/monitor?name=a", "lbhealth/v1/monitor.2?c"},
	"a record twice":  {"lbhealth/v1/resent?timing=5/4/2/2", "lbhealth/v1/resent?timing=6/4/2/2"},
}

// Even a fail-open, which goes ahead, leaves the tags as they are.
func TestUnreadableTagsAreReportedAndKept(t *testing.T) {
	for name, tags := range unreadableTags {
		tagged := func(in *Input) { in.Snapshot.Pool.Tags = tags }
		for goal, edits := range map[string][]edit{
			"enforce": {timing(capo), wantLeastConnected}, "restore": {restoring}, "fail open": {probe(readyz), allFail}, "gap": {noMonitor},
		} {
			p := Foresee(input(tagged, several(edits...)), nil)
			if p.Final.Reason != lb.UnknownTags || !strings.Contains(p.Final.Message, "lbhealth/v") {
				t.Errorf("%s, %s: ends on %s: %s", name, goal, brief(p.Final), p.Final.Message)
			}
			if after := p.After.Pool; !slices.Equal(after.Tags, tags) || after.Monitor == nil || after.Monitor.Type != lb.TCP {
				t.Errorf("%s, %s: leaves %s and the tags %q", name, goal, after.Monitor, after.Tags)
			}
		}
	}
}

// Anyone in the project can write a pool's tags.
func FuzzTags(f *testing.F) {
	for _, g := range golden {
		f.Add(strings.Join(g.tags, "\n"))
	}
	for _, tags := range unreadableTags {
		f.Add(strings.Join(tags, "\n"))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		tags := slices.Compact(slices.Sorted(strings.SplitSeq(lines, "\n")))
		m := recall(tags)
		written := m.tags()
		for _, tag := range slices.Concat(m.foreign, m.unknown) {
			if !slices.Contains(tags, tag) || !slices.Contains(written, tag) {
				t.Errorf("%q was made up or lost", tag)
			}
		}
		if again := recall(written); len(m.unknown) == 0 && (len(again.unknown) > 0 || !slices.Equal(again.tags(), written)) {
			t.Errorf("wrote %q, and read that as %q", written, again.tags())
		}
		for _, goal := range []edit{wantLeastConnected, restoring, several(probe(readyz), allFail), noMonitor} {
			in := input(goal, func(in *Input) { in.Snapshot.Pool.Tags = tags })
			p := Foresee(in, func(Decision) Preflight { return Preflight{Answers: []lb.Answer{{Status: 200}}} })
			if p.Final.Verdict == Act || len(p.Steps) > 20 {
				t.Errorf("no end after %d steps: %s", len(p.Steps), p.Final.Message)
			}
			for _, tag := range slices.Concat(m.foreign, m.unknown) {
				if !slices.Contains(p.After.Pool.Tags, tag) {
					t.Errorf("the steps lose %q", tag)
				}
			}
		}
	})
}
