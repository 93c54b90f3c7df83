package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/record"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

var epoch = time.Unix(1_800_000_000, 0)

type fixture struct {
	*Metrics
	t testing.TB
	// checked holds each scrape to the rules of a registry, such as that no series comes twice.
	checked prometheus.Gatherers
	reports map[string]*engine.Report
}

func newFixture(t testing.TB) fixture {
	t.Helper()
	m, err := New(prometheus.NewPedanticRegistry(), "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	return fixture{m, t, prometheus.Gatherers{m}, map[string]*engine.Report{}}
}

func (f fixture) scrape() string {
	f.t.Helper()
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(f.checked, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	if reply.Code != http.StatusOK {
		f.t.Fatalf("scrape: %s", reply.Body)
	}
	return reply.Body.String()
}

// want looks for whole lines, written with neither the prefix nor the labels of cluster ns/a.
func (f fixture) want(lines ...string) {
	f.t.Helper()
	text := regexp.MustCompile(`lbhealth_|cluster="a",|,?namespace="ns"`).ReplaceAllString(f.scrape(), "")
	text = strings.NewReplacer("{}", "", "{,", "{", ",,", ",").Replace(text)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			f.t.Errorf("no line %s in:\n%s", line, text)
		}
	}
}

func (f fixture) wantNo(parts ...string) {
	f.t.Helper()
	text := f.scrape()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.t.Errorf("%s in:\n%s", part, text)
		}
	}
}

func capoSnapshot() lb.Snapshot {
	return lb.Snapshot{LoadBalancer: lb.LoadBalancer{ID: "lb"}, At: epoch, Pool: lb.Pool{
		Monitor: &lb.Monitor{Settings: lb.CAPODefault()},
		Members: []lb.Member{{Health: lb.Online}, {Health: lb.Online}, {Health: lb.Down}, {Health: lb.Down, Tags: []string{lb.DrainedTag}}},
	}}
}

func (f fixture) cluster(namespace, name string) *Cluster {
	return f.Cluster(namespace, name, func() engine.Report { return *f.reports[name] })
}

func (f fixture) atRest(name string) *Cluster {
	f.reports[name] = &engine.Report{State: lb.Observing, Reason: lb.ChangesNeeded, Snapshot: capoSnapshot(), Policy: lb.Policy{Model: lb.Amphora}, Endpoint: recovery.Up}
	c := f.cluster("ns", name)
	c.SetCloud("east")
	c.CloudAnswered(epoch)
	return c
}

// watched names the first members, and has the watch see them in these states.
func watched(r *engine.Report, names []string, states ...verdict.State) {
	r.Verdicts = &verdict.Report{At: epoch}
	for i, state := range states {
		m := &r.Snapshot.Pool.Members[i]
		m.ID, m.Name, m.Health, m.Provisioning = names[i], names[i], lb.Online, lb.Active
		r.Verdicts.Members = append(r.Verdicts.Members, verdict.Member{ID: m.ID, State: state})
	}
}

// troubled is another cluster, with a probe that nobody guards and a member that gets traffic although it is disabled.
func (f fixture) troubled() {
	f.atRest("b").SetAPI(gate.API{State: gate.Down, Cause: "etcd"})
	r := f.reports["b"]
	watched(r, []string{"cp-d", "cp-e"}, verdict.Refusing, verdict.Well)
	pool, reach := &r.Snapshot.Pool, &r.Verdicts.Members[1].Reach
	r.Policy.Mode, pool.Tags, pool.Monitor.Type, pool.Members[1].Disabled = lb.Observe, record.Record{}.WithOriginal(pool.Monitor).Tags(), lb.HTTPS, true
	reach.Follow(pool.Members[1], *pool, epoch)
	reach.Note(epoch, true)
	reach.Note(epoch.Add(time.Minute), true)
}

func outage(kind recovery.Kind, seconds time.Duration) recovery.Recovery {
	return recovery.Recovery{Kind: kind, Start: epoch.Add(-seconds * time.Second), End: epoch}
}

// everything makes every series appear.
func everything(t *testing.T) fixture {
	f := newFixture(t)
	c := f.atRest("a")
	c.Recovered(outage(recovery.OfMember, 40), outage(recovery.OfMember, 15), outage(recovery.OfPool, 7), outage(recovery.OfEndpoint, 2))
	c.Count(lb.TrialsRolledBack)
	c.Unmonitored(3 * time.Second)
	c.Count(lb.DriftsCorrected)
	c.Count(lb.FailOpens)
	c.Count(lb.Drains)
	c.Count(lb.Drains)
	c.Count(lb.DrainsFailed)
	watched(f.reports["a"], []string{"cp-a", "cp-b", "cp-c"}, verdict.Well, verdict.Failing, verdict.Failing)
	f.reports["a"].Snapshot.Pool.Members[2].Health, f.reports["a"].Machines = lb.Down, []lb.Machine{{InfraName: "new"}}
	c.EndpointRequest(lb.Answer{Status: http.StatusUnauthorized})
	for _, a := range []lb.Answer{{Status: 200}, {Status: 500, ShuttingDown: true}, {Status: 500}, lb.NoAnswer.Answer()} {
		c.MemberRequest(a)
	}
	c.LeftRotation(lb.TCP, lb.Enforce, 57*time.Second)
	c.LeftRotation(lb.HTTPS, lb.Enforce, 12*time.Second)
	c.LeftRotation(lb.HTTPS, lb.Enforce, 9*time.Second)
	c.Count(lb.SetAsides)
	f.WatchLate()
	f.Request("east", http.MethodGet, "pools", http.StatusOK, time.Second)
	f.ConfigReloaded(false)
	f.SetLeader("lbhealth", true)
	f.SetSynced("lbhealth", true)
	f.Waited("east", lb.Urgent, time.Second)
	return f
}

func TestValues(t *testing.T) {
	everything(t).want(
		`cluster_state{cloud="east",reason="ChangesNeeded",state="Observing"} 1`,
		`last_observation_timestamp_seconds 1.8e+09`,
		`pool_members{status="healthy"} 2`, `pool_members{status="failing"} 1`, `pool_members{status="drained"} 1`,
		`monitor_present{probe="TCP"} 1`, `endpoint_state{state="up"} 1`,
		`predicted_detection_seconds{fault="refused"} 30`, `predicted_detection_seconds{fault="dropped"} 45`,
		`predicted_detection_seconds{fault="etcd_lost"} +Inf`, `predicted_readmission_seconds 50`,
		`member_recovery_duration_seconds_sum 55`, `member_recovery_duration_seconds_count 2`,
		`pool_recovery_duration_seconds_sum 7`, `endpoint_recovery_duration_seconds_sum 2`,
		`last_recovery_duration_seconds{kind="member"} 15`, `last_recovery_timestamp_seconds{kind="pool"} 1.8e+09`,
		`monitor_replacements_total{result="rolled_back"} 1`, `monitor_replacements_total{result="succeeded"} 0`,
		`unmonitored_gap_duration_seconds_sum{cloud="east"} 3`, `drift_corrections_total 1`, `fail_opens_total 1`,
		`member_drains_total{result="succeeded"} 2`, `member_drains_total{result="failed"} 1`,
		`octavia_requests_total{cloud="east",code="200",method="GET",resource="pools"} 1`,
		`config_reloads_total{result="failure"} 1`, `config_last_reload_successful 0`,
		`recoveries_total{kind="member"} 2`, `watched_members 3`, `membership_mismatches 2`, `watch_late_ticks_total 1`,
		`member_ready{machine="cp-a"} 1`, `member_ready{machine="cp-b"} 0`,
		`endpoint_requests_total{result="served"} 1`, `endpoint_requests_total{result="unanswered"} 0`,
		`member_requests_total{result="served"} 2`, `member_requests_total{result="unready"} 1`, `member_requests_total{result="unanswered"} 1`,
		`bad_member_in_rotation_seconds_sum{mode="enforce",probe="HTTPS"} 21`,
		`last_bad_member_in_rotation_seconds{probe="TCP"} 57`, `last_bad_member_in_rotation_seconds{probe="HTTPS"} 9`,
		`members_set_aside_total{result="succeeded"} 1`, `members_set_aside_total{result="failed"} 0`,
	)
}

func TestCountersStartAtZeroAndTheWatchCostsNothingWhenOff(t *testing.T) {
	f := newFixture(t)
	f.atRest("a")
	f.want(`recoveries_total{kind="member"} 0`, `recoveries_total{kind="pool"} 0`, `recoveries_total{kind="endpoint"} 0`)
	f.wantNo("watched_members", "member_ready", "_requests_total", "members_set_aside", "in_rotation", "membership")
	watched(f.reports["a"], nil)
	f.want(`watched_members 0`, `members_set_aside_total{result="succeeded"} 0`)
}

func TestMembersThatAreTakenOut(t *testing.T) {
	f, s := newFixture(t), capoSnapshot()
	aside, leaving := []string{lb.SetAsideTag}, []string{lb.DrainedTag}
	s.Pool.Members = []lb.Member{
		{Health: lb.Online, Backup: true, Tags: aside},
		{Health: lb.Down, Backup: true, Tags: aside},
		{Health: lb.Online, Backup: true, Tags: leaving},
		{Health: lb.Online, Disabled: true, Tags: leaving},
	}
	f.atRest("a")
	f.reports["a"].Snapshot = s
	f.want(`pool_members{status="healthy"} 0`, `pool_members{status="set_aside"} 1`, `pool_members{status="failing"} 1`,
		`pool_members{status="drained"} 2`, `pool_standby_members 2`)
}

func TestLint(t *testing.T) {
	f := everything(t)
	f.troubled()
	problems, err := promlint.New(strings.NewReader(f.scrape())).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}
}

func TestDocsListEverySeries(t *testing.T) {
	f := everything(t)
	f.troubled()
	families, err := f.checked.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var exported []string
	for _, family := range families {
		var labels []string
		for _, pair := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, pair.GetName())
		}
		// The page writes * for the two labels that name a cluster.
		if own := slices.DeleteFunc(slices.Clone(labels), func(l string) bool { return l == "cluster" || l == "namespace" }); len(own) == len(labels)-2 {
			labels = append([]string{`\*`}, own...)
		}
		exported = append(exported, fmt.Sprintf("| `%s` | %s | %s |",
			strings.TrimPrefix(family.GetName(), prefix), strings.ToLower(family.GetType().String()), strings.Join(labels, ", ")))
	}
	page, err := os.ReadFile("../../docs/reference/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := regexp.MustCompile("(?m)^\\| `\\w+` \\| (gauge|counter|histogram) \\|[^|]*\\|").FindAllString(string(page), -1)
	slices.Sort(documented)
	slices.Sort(exported)
	if diff := cmp.Diff(documented, exported); diff != "" {
		t.Errorf("docs/reference/metrics.md (-) differs from the code (+):\n%s", diff)
	}
}

func TestWithoutAMonitorNothingIsHealthyOrDetected(t *testing.T) {
	f, s := newFixture(t), capoSnapshot()
	s.Pool.Monitor.Disabled = true
	f.atRest("a")
	f.reports["a"].Snapshot = s
	f.want(`monitor_present{probe="none"} 0`, `pool_members{status="other"} 3`,
		`predicted_detection_seconds{fault="refused"} +Inf`, `endpoint_state{state="up"} 1`)
	f.wantNo("predicted_readmission", `probe="TCP"`)
}

func TestUnknownProviderHasNoPrediction(t *testing.T) {
	f := newFixture(t)
	f.atRest("a")
	f.reports["a"].Policy.Model = ""
	f.wantNo("predicted_")
}

func TestDisabledClusterKeepsNoStaleView(t *testing.T) {
	f := everything(t)
	f.reports["a"].State = lb.Disabled
	f.wantNo("member_ready", "watched_members", "membership", "pool_members", "last_observation", "endpoint_state", "Observing")
}

func TestCloudIsDownWhenNoClusterGetsAnAnswer(t *testing.T) {
	f := newFixture(t)
	a, b := f.atRest("a"), f.atRest("b")
	a.PollFailed()
	f.want(`cloud_up{cloud="east"} 1`)
	b.PollFailed()
	f.want(`cloud_up{cloud="east"} 0`)
	a.CloudAnswered(epoch.Add(100 * time.Second))
	f.want(`cloud_up{cloud="east"} 1`, `last_observation_timestamp_seconds 1.8000001e+09`)
	a.Forget()
	f.reports["b"].Reason = lb.BadCredentials
	f.wantNo("cloud_up")
}

func TestLostLoadBalancerLeavesNoMembersAndNoCloudOutage(t *testing.T) {
	f := newFixture(t)
	c := f.atRest("a")
	c.PollFailed()
	c.CloudAnswered(time.Time{})
	f.reports["a"].State, f.reports["a"].Err = lb.Unknown, lb.ErrNotFound
	f.want(`cloud_up{cloud="east"} 1`)
	f.wantNo("pool_members", "monitor_present")
}

func TestSeriesVanishWithTheirClusterAndCloud(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := everything(t)
		time.Sleep(2 * cloudGrace)
		f.want(`unmonitored_gap_duration_seconds_count{cloud="east"} 1`)
		old := f.cluster("ns", "a")
		old.Forget()
		old.Count(lb.FailOpens)
		f.wantNo("cluster=", "cloud=")

		f.atRest("a")
		old.Forget()
		f.want(`fail_opens_total 0`)
	})
}

func TestOddNamesDoNotBreakAScrape(t *testing.T) {
	f := newFixture(t)
	const name = "bad\xff\"\n"
	f.reports[name] = &engine.Report{State: lb.Tuned, Reason: lb.InSync, Snapshot: capoSnapshot()}
	c := f.cluster("", name)
	c.SetCloud("\xfe")
	c.Recovered(outage(recovery.OfPool, 1))
	watched(f.reports[name], []string{"m\xfe", "m\xff"}, verdict.Failing, verdict.Well)
	f.want("member_ready{cluster=\"bad\ufffd\\\" \",machine=\"m\ufffd\",namespace=\"\"} 0")
	f.want("fail_opens_total{cluster=\"bad\ufffd\\\" \",namespace=\"\"} 0")
}

func BenchmarkScrape3000Clusters(b *testing.B) {
	f := newFixture(b)
	for i := range 3000 {
		c := f.atRest(fmt.Sprint("cluster-", i))
		watched(f.reports[c.key.name], []string{"a", "b", "c"}, verdict.Well, verdict.Well, verdict.Well)
		c.EndpointRequest(lb.Answer{})
		c.MemberRequest(lb.Answer{})
	}
	series := strings.Count(f.scrape(), "\n"+prefix)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := f.Gather(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(series), "series")
}
