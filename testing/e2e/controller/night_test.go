//go:build e2e

package controller_test

import (
	"encoding/json"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/incident"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/prometheus"
	"github.com/lbhealth/lbhealth/testing/tap"
	"github.com/lbhealth/lbhealth/testing/traffic"
)

// awaitRow waits until kubectl's row matches, and then holds that of `lbhealth status` to the other pattern.
func (w *workload) awaitRow(ofKubectl string, code int, ofStatus string) {
	w.t.Helper()
	eventually(w.t, "kubectl to show "+ofKubectl, func() (any, bool) {
		row := w.kubectlGet()
		return row, regexp.MustCompile(ofKubectl).MatchString(row)
	})
	if out := w.expectOutput(code, "", "status"); !regexp.MustCompile(ofStatus).MatchString(out) {
		w.t.Errorf("status does not show %s:\n%s", ofStatus, out)
	}
}

// One server loses etcd, then all do, then Octavia goes, and then all recover.
func TestABadNight(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: []string{"m0", "m1", "m2"}}, placement{tuned: true})
	var octaviaGone atomic.Bool
	w.tap.Before(func(tap.Request) bool { return !octaviaGone.Load() })
	c := w.runElected()
	server := prometheus.Start(t, c.metrics)
	expectFiring := func(want ...string) {
		t.Helper()
		var got []string
		for _, a := range server.Firing() {
			// These two may be there too, if the machine is slow.
			if name := a.Labels["alertname"]; name != "LBHealthErrorBudgetBurn" && name != "LBHealthFailedOpen" {
				got = append(got, name+": "+a.Annotations["description"])
			}
		}
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("these alerts fire: %q, want %q", got, want)
		}
	}
	w.awaitSettled()
	server.Await("lbhealth_watched_members == 3 and on () lbhealth_endpoint_observed_seconds_total > 0")
	w.awaitRow("API=up READY=3/3 .* STATE=Tuned", 0, `demo +up +3/3`)
	const rate = 10
	client := traffic.Start(t.Context(), traffic.Options{Address: w.site.address(), Rate: rate})
	defer client.Stop()

	began := time.Now()
	must(t, w.servers[0].Set(member.NotReady))
	w.awaitRow("API=degraded READY=2/3 CAUSE=etcd", 0, `(?s)demo +degraded +2/3.*demo-m0-machine: etcd`)
	server.Await(`ALERTS{alertname="LBHealthMemberDown", machine="demo-m0-machine", alertstate="pending"}`)
	w.awaitEvent(lb.MemberSetAside, "(sent at ")
	expectFiring()

	total := time.Now()
	must(t, w.servers.Set(member.NotReady))
	w.awaitRow("API=down READY=0/3 CAUSE=etcd", 0, `demo +down +0/3`)
	server.Await(`ALERTS{alertname="LBHealthAPIDown", alertstate="firing", severity="critical"}`)
	t.Logf("the critical alert came after %s", time.Since(total).Round(time.Second))
	const down = `LBHealthAPIDown: No new connection to the API is served. The cause is "etcd`
	expectFiring(down)
	server.Await(`ALERTS{alertname="LBHealthMemberDown", machine="demo-m0-machine"}`)
	w.awaitWarning(lb.APIFailing, "the API is down", "etcd")

	octaviaGone.Store(true)
	w.awaitRow("API=down READY=0/3 CAUSE=etcd.* STATE=Unknown REASON=CloudUnreachable PROBE=HTTPS /readyz.* LAST-READ=[0-9]", 1,
		`(?s)demo +down +0/3 .*HTTPS /readyz.* last read \S+ ago.*Octavia, which alone stops no traffic`)
	server.Await(`ALERTS{alertname="LBHealthCloudFailing", cloud=~"127.0.0.1:.*/.+"}`)
	expectFiring(down)

	time.Sleep(time.Until(total.Add(time.Minute))) // the start of lost etcd is an estimate, which would be a tenth of a shorter outage
	octaviaGone.Store(false)
	must(t, w.servers.Set(member.Ready))
	w.awaitRow("API=up READY=3/3 .* STATE=Tuned .* LAST-READ=<nil>", 0, `demo +up +3/3`)
	server.Await(`absent(ALERTS{alertname=~"LBHealth(APIDown|MemberDown|CloudFailing)"})`)
	expectFiring()
	for _, kind := range []string{"cluster", "lbhealth"} {
		eventually(t, "the Events of the "+kind, func() (any, bool) {
			text, err := w.kubectl("", "describe", kind, "demo")
			must(t, err)
			return text, strings.Contains(text, "APIFailing") && strings.Contains(text, "APIRecovered") && strings.Contains(text, "from Octavia again")
		})
	}

	// Time is counted a little late.
	server.Await("increase(lbhealth_endpoint_failed_seconds_total[12s]) == 0")
	requests := client.Stop()
	truth := float64(len(requests.Failures())) / rate
	scraped, err := binary.Scrape(t.Context(), c.metrics)
	must(t, err)
	counted := scraped.Sum("lbhealth_endpoint_failed_seconds_total")
	t.Logf("the client lost %.1f s, and lbhealth counted %.1f s", truth, counted)
	if math.Abs(counted-truth) > truth/10 {
		t.Error("that is more than 10% apart")
	}

	c.Stop()
	w.runElected()
	w.awaitSettled()
	var history struct {
		Results []struct{ Incidents []incident.Incident }
	}
	must(t, json.Unmarshal([]byte(w.command("history", "demo", "-o", "json").MustRun(t, 0).Stdout), &history))
	story := w.expectOutput(0, "the API was down", "history", "demo")
	t.Log(story, w.expectOutput(0, "Did it help?", "history"))
	if all := history.Results[0].Incidents; len(all) != 1 || all[0].Lasts() || all[0].Interrupted || math.Abs(*all[0].LostSeconds-counted) > 1 ||
		all[0].Start.Sub(began).Abs() > 5*time.Second || total.Sub(all[0].DownAt.Time) > 5*time.Second || len(all[0].Machines) != 3 {
		t.Errorf("want one incident of all three Machines, from %s and down from %s, that has lost %.1f s", began, total, counted)
	}
	if !regexp.MustCompile(`(?s)cause: +etcd.*set Machine demo-m0-machine .* aside.*cannot read the load balancer.*from Octavia again`).MatchString(story) {
		t.Error("the story lacks a part")
	}
	guide, err := os.ReadFile("../../../docs/troubleshooting.md")
	must(t, err)
	outline := func(text string) []string {
		return regexp.MustCompile(`(?m): at its worst .*|^  [a-z][a-z ]+:`).FindAllString(text, -1)
	}
	if shown := outline(regexp.MustCompile("(?s)```text.*?```").FindString(string(guide))); !slices.Equal(shown, outline(story)) {
		t.Errorf("the troubleshooting guide's sample has the lines %q, and the story %q", shown, outline(story))
	}
}

func TestAMachineIsDrainedForMaintenance(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Machines: []string{"m0", "m1"}}, placement{tuned: true})
	kubeconfig, err := w.m.AdminKubeconfig() // the controller's own account may not patch Machines
	must(t, err)
	drain := func(code int, says string, args ...string) {
		t.Helper()
		expectOutput(t, binary.Command{Args: append([]string{"drain", "--kubeconfig", kubeconfig, "-n", w.Namespace}, args...)}, code, says)
	}
	drain(1, "no controller follows the cluster", "demo-m0-machine")
	w.runElected()
	w.awaitSettled()
	drain(1, `no control-plane Machine "m9"`, "m9")

	requests := traffic.During(t.Context(), traffic.Options{Address: w.site.address()}, func() {
		drain(0, "gets no new connections", "demo-m0-machine")
		if r := traffic.During(t.Context(), traffic.Options{Address: w.site.address()}, func() { time.Sleep(time.Second) }); slices.ContainsFunc(r, func(r traffic.Result) bool {
			return slices.Contains(strings.Fields(r.Server), "m0")
		}) {
			t.Error("a request has reached the drained server")
		}
		w.awaitEvent(lb.MemberDrained, "lbhealth/drain=true")
		drain(0, "back in rotation", "demo-m0-machine", "--undo")
		w.awaitBackups()

		// The last server that stays is never drained.
		_, err := w.kubectl("", "label", "machine", "demo-m1-machine", "lbhealth/drain=true")
		must(t, err)
		w.awaitBackups("m1")
		drain(2, "only while another server is known to serve", "demo-m0-machine", "--timeout", "5s")
	})
	if failed := requests.Failures(); len(failed) > 0 {
		t.Errorf("these requests failed: %v", failed)
	}
}
