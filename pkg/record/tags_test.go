package record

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

var (
	noon   = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)
	readyz = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: lb.DefaultCodes}
	wanted = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
)

func diff(want, got Record) string { return cmp.Diff(want, got, cmpopts.EquateEmpty()) }

// golden is in pools that are out there. Add to it; never change it.
var golden = []struct {
	record Record
	tags   []string
}{
	{Record{Original: &Original{}}, []string{"lbhealth/v1/original?"}},
	{
		Record{
			Foreign:  []string{"capo"},
			Original: &Original{Settings: lb.CAPODefault()},
			Identity: &Identity{Name: "api check", From: "m0", Tags: []string{"a&b", "team=x/y"}},
			Trial:    &Trial{Probe: readyz, Serving: []string{"0b9f3c1e-77aa", "5d02e6b4-19c3"}, Spare: 1},
			Rejection: &Rejection{
				Probe: readyz, Cause: PoolEmptied, Until: noon, Monitor: "m1", Failures: 2, Interruptions: 1,
			},
			Resent: wanted,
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
		Record{Original: &Original{Disabled: true, Algorithm: "SOURCE_IP", Settings: lb.Settings{Timing: wanted, Probe: lb.Probe{
			Type: "HTTP", Path: "/a?b", ExpectedCodes: "200,401", Method: "HEAD", HTTPVersion: "1.1", DomainName: "k8s.test",
		}}}},
		[]string{"lbhealth/v1/original?algorithm=SOURCE_IP&codes=200%2C401&disabled=true&domain=k8s.test&http=1.1&method=HEAD&path=/a%3Fb&timing=5/4/2/2&type=HTTP"},
	},
	{
		Record{Identity: &Identity{Name: strings.Repeat("n", 214) + "é"}},
		[]string{"lbhealth/v1/monitor.1?C3%A9", "lbhealth/v1/monitor?name=" + strings.Repeat("n", 214) + "%"},
	},
}

func TestStoredFormat(t *testing.T) {
	for _, g := range golden {
		if d := cmp.Diff(g.tags, g.record.Tags()); d != "" {
			t.Errorf("written (-want +got):\n%s", d)
		}
		if d := diff(g.record, Read(g.tags)); d != "" {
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
		want := Record{
			Foreign:   texts(),
			Original:  &Original{Settings: lb.Settings{Probe: probe, Timing: timing}, Disabled: r.IntN(2) == 0},
			Identity:  &Identity{Name: text(), Tags: texts(), From: text()},
			Trial:     &Trial{Probe: probe, Serving: texts(), Spare: r.IntN(3)},
			Rejection: &Rejection{Probe: probe, Cause: TrialFailed, Until: noon.Add(time.Duration(r.IntN(1e6)) * time.Second), Failures: r.IntN(99)},
		}
		tags := want.Tags()
		if i := slices.IndexFunc(tags, func(tag string) bool { return len([]rune(tag)) > 255 }); i >= 0 {
			t.Fatalf("seed %d: too long for Octavia: %q", seed, tags[i])
		}
		// Octavia keeps no order.
		r.Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
		got := Read(tags)
		slices.Sort(got.Foreign)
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

func TestUnreadableTagsAreKept(t *testing.T) {
	for name, tags := range unreadableTags {
		if r := Read(tags); len(r.Unknown) == 0 || !slices.Equal(r.Tags(), slices.Sorted(slices.Values(tags))) {
			t.Errorf("%s: read as %+v, and written as %q", name, r, r.Tags())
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
		m := Read(tags)
		written := m.Tags()
		for _, tag := range slices.Concat(m.Foreign, m.Unknown) {
			if !slices.Contains(tags, tag) || !slices.Contains(written, tag) {
				t.Errorf("%q was made up or lost", tag)
			}
		}
		if again := Read(written); len(m.Unknown) == 0 && (len(again.Unknown) > 0 || !slices.Equal(again.Tags(), written)) {
			t.Errorf("wrote %q, and read that as %q", written, again.Tags())
		}
	})
}
