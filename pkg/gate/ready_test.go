package gate

import (
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

func TestReadiness(t *testing.T) {
	const narrow, wide = lb.DefaultCodes, lb.WideCodes
	for name, tc := range map[string]struct {
		state    verdict.State
		health   lb.Health
		codes    string
		hardened bool
		want     Readiness
	}{
		"online, with no verdict":         {verdict.Unseen, lb.Online, narrow, false, Ready},
		"online, and failing":             {verdict.Failing, lb.Online, narrow, false, NotReady},
		"online, and shutting down":       {verdict.Stopping, lb.Online, narrow, false, NotReady},
		"ejected, and well again":         {verdict.Well, lb.Down, narrow, false, Ready},
		"unmonitored, with no verdict":    {verdict.Unseen, lb.NoMonitor, narrow, false, Unknown},
		"online, and answering 401":       {verdict.Refusing, lb.Online, narrow, false, Unseen},
		"hardened, with no verdict":       {verdict.Unseen, lb.Online, narrow, true, Unseen},
		"hardened, and ejected":           {verdict.Unseen, lb.Down, narrow, true, NotReady},
		"hardened, and silent":            {verdict.Failing, lb.Online, narrow, true, NotReady},
		"the last that is not hardened":   {verdict.Well, lb.Online, narrow, true, Ready},
		"widened, with no verdict":        {verdict.Unseen, lb.Online, wide, false, Unseen},
		"widened, and failing":            {verdict.Failing, lb.Online, wide, false, NotReady},
		"widened, and answering 200 anew": {verdict.Well, lb.Online, wide, false, Ready},
	} {
		m := lb.Member{ID: "a", Health: tc.health}
		in := Input{Hardened: tc.hardened, Own: WatchedAnswers(&verdict.Report{Members: []verdict.Member{{ID: "a", State: tc.state}}})}
		in.Snapshot.Pool.Monitor = &lb.Monitor{Settings: lb.Settings{Probe: lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: tc.codes}}}
		if got := in.Readiness(m); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

func TestWhatASampleSaysOfEachServer(t *testing.T) {
	from := func(server string, statuses ...int) (answers []lb.Answer) {
		for _, status := range statuses {
			answers = append(answers, lb.Answer{Names: server, Status: status})
		}
		return answers
	}
	pool := lb.Pool{Name: "pool", Members: []lb.Member{{ID: "a", Name: "pool-a"}, {ID: "b", Name: "pool-b"}, {ID: "c", Name: "pool-c"}}}
	for name, tc := range map[string]struct {
		answers []lb.Answer
		want    []Readiness
	}{
		"one has lost etcd":              {slices.Concat(from("a", 200, 200), from("b", 500, 500), from("c", 401)), []Readiness{Ready, NotReady, Unseen}},
		"one request is lost":            {slices.Concat(from("a", 200, 0, 200), from("b", 200)), []Readiness{Ready, Ready, Unknown}},
		"they look alike, and all fail":  {from("x", 500, 500, 500, 500, 500, 500), []Readiness{NotReady, NotReady, NotReady}},
		"they look alike, and some fail": {from("x", 500, 500, 200, 500, 500, 200), []Readiness{Unknown, Unknown, Unknown}},
		"no route":                       {from("", 0, 0, 0, 0, 0, 0), []Readiness{Unknown, Unknown, Unknown}},
	} {
		own := SampledAnswers(pool, tc.answers)
		if got := []Readiness{own["a"].Readiness, own["b"].Readiness, own["c"].Readiness}; !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
