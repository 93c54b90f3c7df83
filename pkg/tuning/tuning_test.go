package tuning

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const sec = time.Second

func policy(m lb.Model, detect, readmit time.Duration) lb.Policy {
	return lb.Policy{Model: m, Probe: lb.ProbeAuto, DetectWithin: detect, ReadmitWithin: readmit}
}

func monitor(kind lb.ProbeType, path, codes string, delay, timeout, down, up int) lb.Settings {
	return lb.Settings{
		Probe:  lb.Probe{Type: kind, Path: path, ExpectedCodes: codes},
		Timing: lb.Timing{Delay: delay, Timeout: timeout, MaxRetriesDown: down, MaxRetries: up},
	}
}

func TestPredict(t *testing.T) {
	https := func(path, codes string) lb.Settings { return monitor(lb.HTTPS, path, codes, 5, 4, 2, 2) }
	for name, tc := range map[string]struct {
		model    lb.Model
		settings lb.Settings
		connect  time.Duration
		want     string // refused, dropped, unready, etcd lost, frozen, hung, dead hypervisor; worst; readmit
	}{
		"built-in":        {lb.Amphora, https("/readyz", "200"), 0, "10s 20s 10s 14s 20s 20s 20s; 20s; 10s"},
		"short connect":   {lb.Amphora, https("/readyz", "200"), sec, "10s 12s 10s 14s 12s 18s 12s; 18s; 10s"},
		"long timeout":    {lb.Amphora, monitor(lb.HTTPS, "/readyz", "200", 10, 10, 2, 2), 0, "20s 30s 20s 24s 30s 40s 30s; 40s; 20s"},
		"timeout > delay": {lb.Amphora, monitor(lb.HTTPS, "/readyz", "200", 2, 6, 2, 2), 0, "4s 8s 4s 8s 8s 16s 8s; 16s; 4s"},
		"etcd cut short":  {lb.Amphora, monitor(lb.HTTPS, "/readyz", "200", 1, 1, 3, 2), 0, "3s 6s 3s 6s 6s 6s 6s; 6s; 2s"},
		"CAPO":            {lb.Amphora, lb.CAPODefault(), 0, "30s 45s never never never never 45s; 45s; 50s"},
		"accepts 401":     {lb.Amphora, https("/readyz", "200,401"), 0, "10s 20s 10s 14s 20s 20s 20s; 20s; 10s"},
		"widened":         {lb.Amphora, https("/readyz", "200-599"), 0, "10s 20s never never 20s 20s 20s; 20s; 10s"},
		"healthz":         {lb.Amphora, https("/healthz", "200"), 0, "10s 20s never 14s 20s 20s 20s; 20s; 10s"},
		"mangled exclude": {lb.Amphora, https("/readyz?exclude=etcd&exclude=etcd-readiness", "200"), 0, "10s 20s 10s 14s 20s 20s 20s; 20s; 10s"},
		"other path":      {lb.Amphora, https("/version", "200"), 0, "10s 20s never never 20s 20s 20s; 20s; 10s"},
		"ping":            {lb.Amphora, monitor("PING", "", "", 5, 4, 2, 2), 0, "never 20s never never never never 20s; 20s; 10s"},
		"UDP":             {lb.Amphora, monitor("UDP-CONNECT", "", "", 5, 4, 2, 2), 0, "never never never never never never never; never; 10s"},
		"negative":        {lb.Amphora, monitor(lb.TCP, "", "", -1, -1, -1, 0), -sec, "0s 0s never never never never 0s; 0s; 0s"},
		"OVN built-in":    {lb.OVN, monitor(lb.TCP, "", "", 2, 1, 2, 5), 0, "4s 6s never never never never never; 6s; 10s"},
		"OVN CAPO":        {lb.OVN, lb.CAPODefault(), sec, "30s 45s never never never never never; 45s; 50s"},
		"no model":        {"", lb.CAPODefault(), 0, "never never never never never never never; never; never"},
	} {
		p := Predict(tc.model, tc.settings, tc.connect)
		var times []string
		for _, f := range Faults() {
			times = append(times, Format(p.Detect[f]))
		}
		if got := strings.Join(times, " ") + "; " + Format(p.WorstDetect()) + "; " + Format(p.Readmit); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestPredictSaturates(t *testing.T) {
	p := Predict(lb.Amphora, monitor(lb.HTTPS, "/readyz", "200", math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt), Never)
	if p.WorstDetect() != Never-1 || p.Readmit != Never-1 {
		t.Errorf("got %+v, want times just short of Never", p)
	}
}

func TestSolve(t *testing.T) {
	builtin := policy(lb.Amphora, 20*sec, 10*sec)
	with := func(p lb.Policy, change func(*lb.Policy)) lb.Policy { change(&p); return p }
	shutdown := func(p lb.Policy, d time.Duration) lb.Policy { p.ShutdownDelay = &d; return p }
	pinned := with(builtin, func(p *lb.Policy) { p.Timing, p.DetectWithin = new(lb.CAPODefault().Timing), 0 })

	optedIn := with(policy(lb.OVN, 6*sec, 10*sec), func(p *lb.Policy) { p.EjectOutliers, p.Drain = true, true })
	for name, tc := range map[string]struct {
		policy       lb.Policy
		want, advice string
	}{
		"amphora":                {builtin, "HTTPS /readyz 5/4/2/2", ""},
		"OVN":                    {policy(lb.OVN, 6*sec, 10*sec), "TCP 2/1/2/10", "Set ejectOutliers: true"},
		"OVN with no drain":      {with(optedIn, func(p *lb.Policy) { p.Drain = false }), "TCP 2/1/2/10", "Set drain: true"},
		"tcp":                    {with(builtin, func(p *lb.Policy) { p.Probe = lb.ProbeTCP }), "TCP 10/5/3/5", ""},
		"tcp, with an objective": {with(builtin, func(p *lb.Policy) { p.Probe, p.DetectionChosen = lb.ProbeTCP, true }), "TCP 5/4/2/6", ""},
		"readmit caps delay":     {policy(lb.Amphora, 60*sec, 5*sec), "HTTPS /readyz 5/4/6/1", ""},
		"counters stop":          {policy(lb.Amphora, 8*sec, time.Hour), "HTTPS /readyz 2/1/2/10", "etcd stall"},
		"ample shutdown":         {shutdown(builtin, 15*sec), "HTTPS /readyz 5/4/2/2", ""},
		"exact shutdown":         {shutdown(builtin, 10*sec), "HTTPS /readyz 5/4/2/2", ""},
		"short shutdown":         {shutdown(builtin, 8*sec), "HTTPS /readyz 4/3/2/2", ""},
		"shortest shutdown":      {shutdown(builtin, 6*sec), "HTTPS /readyz 3/2/2/3", ""},
		"too short shutdown":     {shutdown(builtin, 5*sec), "HTTPS /readyz 5/4/2/2", "--shutdown-delay-duration=15s"},
		"no shutdown delay":      {shutdown(builtin, 0), "HTTPS /readyz 5/4/2/2", "--shutdown-delay-duration=15s"},
		"shutdown on OVN":        {shutdown(optedIn, 0), "TCP 2/1/2/10", ""},
		"explicit stand":         {shutdown(pinned, 15*sec), "HTTPS /readyz 10/5/3/5", "--shutdown-delay-duration=35s"},
	} {
		got, err := Solve(tc.policy, Servers{}, 0)
		advice := strings.Join(got.Advice, "\n")
		if err != nil || got.String() != tc.want || !strings.Contains(advice, tc.advice) || tc.advice == "" && advice != "" || len(got.Why) < 2 {
			t.Errorf("%s: got %s, advice %q, why %q, %v; want %s, advice %q", name, got, advice, got.Why, err, tc.want, tc.advice)
		}
	}
}

func TestTimingsAllowForWhatTheProbeCannotSee(t *testing.T) {
	amphora, ovn := policy(lb.Amphora, 20*sec, 10*sec), policy(lb.OVN, 6*sec, 10*sec)
	chosen := amphora
	chosen.DetectionChosen = true
	insisting, explicit, tightened := amphora, amphora, chosen
	insisting.Probe, explicit.Timing, tightened.ShutdownDelay = lb.ProbeHTTPS, &lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}, new(6*sec)
	for name, tc := range map[string]struct {
		policy     lb.Policy
		servers    Servers
		want, says string
	}{
		"hardened":                   {amphora, Servers{Hardened: true}, "HTTPS /readyz 10/5/3/5", "readiness is unseen"},
		"which keeps CAPO's timings": {amphora, Servers{Hardened: true}, "HTTPS /readyz 10/5/3/5", "a few short restarts into an empty pool"},
		"unless an objective is set": {chosen, Servers{Hardened: true}, "HTTPS /readyz 5/4/2/6", "25s to 30s, which overrides readmitWithin"},
		"where a shutdown is unseen": {tightened, Servers{Hardened: true}, "HTTPS /readyz 5/4/2/6", ""},
		"hardened on OVN":            {ovn, Servers{Hardened: true}, "TCP 2/1/2/10", "Octavia allows no more"},
		"lone":                       {amphora, Servers{Lone: true}, "TCP 10/5/3/5", "nowhere else to go"},
		"lone on OVN":                {ovn, Servers{Lone: true, Hardened: true}, "TCP 10/5/3/5", "nowhere else to go"},
		"lone, by probe: https":      {insisting, Servers{Lone: true}, "HTTPS /readyz 5/4/2/2", ""},
		"explicit timings stand":     {explicit, Servers{Lone: true}, "HTTPS /readyz 5/4/2/2", ""},
		"with advice when hardened":  {explicit, Servers{Hardened: true}, "HTTPS /readyz 5/4/2/2", "Set maxRetries: 6"},
	} {
		got, err := Solve(tc.policy, tc.servers, 0)
		if said := strings.Join(append(got.Why, got.Advice...), " "); err != nil || got.String() != tc.want || !strings.Contains(said, tc.says) {
			t.Errorf("%s: got %s, %v: %s\nwant %s, and %q", name, got, err, said, tc.want, tc.says)
		}
	}
}

func TestSolveRefuses(t *testing.T) {
	p := policy(lb.Amphora, 3*sec, 1500*time.Millisecond)
	p.Origins = map[string]string{"detectWithin": "config.yaml:7"}
	const want = "config.yaml:7: detectWithin: 3s is too short for amphora; the least it can do is 8s\n" +
		"readmitWithin: 1.5s is too short for amphora; the least it can do is 2s"
	if _, err := Solve(p, Servers{}, 0); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	p = policy(lb.OVN, 6*sec, 10*sec)
	p.Probe = lb.ProbeHTTPS
	if _, err := Solve(p, Servers{}, 0); !errors.Is(err, ErrNoHTTPS) {
		t.Errorf("https on OVN: got %v", err)
	}
	if _, err := Solve(policy("", 20*sec, 10*sec), Servers{}, 0); !errors.Is(err, errNoModel) {
		t.Errorf("no model: got %v", err)
	}
}

func TestFragile(t *testing.T) {
	for timing, want := range map[lb.Timing]bool{
		{Delay: 1, MaxRetriesDown: 10}: true,
		{Delay: 10, MaxRetriesDown: 1}: true,
		{Delay: 2, MaxRetriesDown: 2}:  true,
		{Delay: 2, MaxRetriesDown: 3}:  false,
		{Delay: 3, MaxRetriesDown: 2}:  false,
	} {
		if Fragile(timing) != want {
			t.Errorf("Fragile(%s) is not %t", timing, want)
		}
	}
}

// The solver bisects. This checks it, on seeded policies, against trying every timing.
func TestSolveProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit))).Round(sec / 2)
	}
	for range 1000 {
		p := policy([]lb.Model{lb.Amphora, lb.OVN}[random.IntN(2)], upTo(90*sec), upTo(30*sec))
		p.DetectionChosen = true
		p.Probe = []lb.ProbeChoice{lb.ProbeAuto, lb.ProbeTCP}[random.IntN(2)]
		if random.IntN(2) == 0 {
			p.ShutdownDelay = new(upTo(25 * sec))
		}
		connect := upTo(8 * sec)
		predict := func(probe lb.Probe, timing lb.Timing) Prediction {
			return Predict(p.Model, lb.Settings{Probe: probe, Timing: timing}, connect)
		}

		var gentlest, graceful lb.Timing // later ones are gentler
		for delay := 2; delay <= 30; delay++ {
			for down := 2; down <= 10; down++ {
				up := min(10, int(p.ReadmitWithin/sec)/delay)
				candidate := lb.Timing{Delay: delay, Timeout: delay - 1, MaxRetriesDown: down, MaxRetries: up}
				if up < 1 {
					break
				}
				times := predict(probeFor(p), candidate)
				if times.WorstDetect() > p.DetectWithin {
					break
				}
				gentlest = candidate
				if p.ShutdownDelay != nil && times.Detect[Unready] <= *p.ShutdownDelay && !Fragile(candidate) {
					graceful = candidate
				}
			}
		}
		want := gentlest
		if graceful.Delay != 0 {
			want = graceful
		}

		for probeFor(p).Type == lb.TCP && want.Delay != 0 && want.MaxRetries < 10 && (want.MaxRetries-1)*want.Delay < 22 {
			want.MaxRetries++
		}

		got, err := Solve(p, Servers{}, connect)
		if got.Timing != want || (err != nil) != (want.Delay == 0) {
			t.Fatalf("%+v, connect %s: got %s, %v; want %s", p, connect, got.Timing, err, want)
		}
		if err != nil {
			continue
		}
		if fallback := predict(lb.Probe{Type: lb.TCP}, got.Blind); fallback.WorstDetect() > p.DetectWithin {
			t.Fatalf("%+v: %s ejects too late on TCP", p, got.Blind)
		}
		late := got.Type == lb.HTTPS && p.ShutdownDelay != nil && predict(got.Probe, got.Timing).Detect[Unready] > *p.ShutdownDelay
		if advised := strings.Contains(strings.Join(got.Advice, ""), "--shutdown-delay-duration"); advised != late {
			t.Fatalf("%+v: %s has advice %q", p, got, got.Advice)
		}
	}
}
