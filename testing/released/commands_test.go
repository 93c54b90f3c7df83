package released

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// commandLines returns what to run, by "COMMAND: SITUATION". Between them they end in each way, and print each JSON key.
func commandLines(w *world) map[string][]string {
	ready, unready := w.apiServer(member.Ready), w.apiServer(member.NotReady)
	choose := func(l *simcloud.LoadBalancer) string { return "--load-balancer=" + l.ID }
	// fresh is a load balancer of its own, as CAPO makes it, after these edits.
	fresh := func(address netip.AddrPort, edits ...func(*simcloud.State)) string {
		l := w.loadBalancer(simcloud.Spec{}, address)
		for _, edit := range edits {
			l.Edit(edit)
		}
		return choose(l)
	}
	managed := func(o objects, edits ...func(*simcloud.State)) string {
		o.LoadBalancer = w.loadBalancer(simcloud.Spec{}, ready)
		for _, edit := range edits {
			o.LoadBalancer.Edit(edit)
		}
		return w.kubeconfig(o)
	}
	noMonitor := func(s *simcloud.State) { s.Pool().Monitor = nil }
	laterTags := func(s *simcloud.State) { s.Pool().Tags = []string{"lbhealth/v999/original?"} }
	tuned := func(s *simcloud.State) {
		m := s.Pool().Monitor
		m.Type, m.Path, m.ExpectedCodes = "HTTPS", "/readyz", "200"
		m.Delay, m.Timeout, m.MaxRetries, m.MaxRetriesDown = 5, 4, 2, 2
		s.Pool().Tags = []string{"lbhealth/v1/original?timing=10/5/3/5&type=TCP"}
	}
	stuck := w.loadBalancer(simcloud.Spec{}, ready)
	stuck.Hold(true)
	oneDown := w.loadBalancer(simcloud.Spec{Members: []simcloud.MemberSpec{{}, {}, {Answer: simcloud.Refused}}}, ready)
	deleted := w.loadBalancer(simcloud.Spec{}, ready)
	deleted.Delete()

	config := func(defaults string) string { return "--config=" + w.file("defaults: {"+defaults+"}") }
	const capoTimings = "timings: {delay: 10, timeout: 5, maxRetries: 5, maxRetriesDown: 3}"
	asCAPO, quickTCP := config("probe: tcp, "+capoTimings), config("probe: tcp, detectWithin: 20s")
	patient := config(`detectWithin: 60s, expectedCodes: "200"`)

	lines := map[string][]string{
		"version: always":                             nil,
		"compute: built-in settings":                  nil,
		"compute: a pool algorithm, with advice":      {config("poolAlgorithm: LEAST_CONNECTIONS")},
		"compute: an invalid config":                  {config("mode: wrong")},
		"plan: changes, with --exit-code":             {fresh(ready), "--exit-code"},
		"plan: no changes, with --exit-code":          {fresh(ready), asCAPO, "--exit-code"},
		"plan: timings that Git owns":                 {managed(objects{TimingsManager: "flux"}, tuned), patient},
		"plan: timings to put in the spec":            {managed(objects{}), quickTCP},
		"apply: timings that Git owns":                {managed(objects{TimingsManager: "flux"}, tuned), patient},
		"status: advice":                              {fresh(ready), config("poolAlgorithm: LEAST_CONNECTIONS")},
		"plan: beside a controller":                   {managed(objects{Controller: true})},
		"apply: mode observe":                         {fresh(ready), config("mode: observe")},
		"apply: auto stays on TCP":                    {fresh(unready)},
		"apply: https cannot be had":                  {fresh(unready), config("probe: https")},
		"apply: a paused cluster":                     {managed(objects{ClusterAnnotations: "cluster.x-k8s.io/paused: x"})},
		"apply: times out":                            {choose(stuck), quickTCP, "--timeout=3s"},
		"apply: from HTTPS to TCP":                    {fresh(ready, tuned), asCAPO},
		"restore: a tuned monitor":                    {fresh(ready, tuned)},
		"restore: our timings, with --dry-run":        {managed(objects{TimingsManager: "lbhealth"}, tuned), "--dry-run"},
		"status: from a controller":                   {managed(objects{Controller: true})},
		"status: a tuned monitor":                     {fresh(ready, tuned), config(`expectedCodes: "200"`)},
		"status: timings that Git owns":               {managed(objects{TimingsManager: "flux"}, tuned), patient},
		"status: a silent endpoint":                   {fresh(w.apiServer(member.Stopped))},
		"status: a server without etcd":               {choose(w.loneServer(failEtcd)), asCAPO},
		"status: a server that hangs up":              {choose(w.loneServer(hangUp)), asCAPO},
		"history: two incidents":                      {managed(objects{Controller: true, Incidents: true})},
		"history: no incident":                        {managed(objects{Controller: true})},
		"history: a named cluster with no controller": {managed(objects{}), "demo"},
		"doctor: a stock cluster":                     {managed(objects{})},
		"doctor: all that is missing is ignored":      {fresh(ready, tuned), "--ignore=Monitor"},
		"doctor: no such need":                        {fresh(ready), "--ignore=Luck"},
		"doctor: the cluster's load balancer is gone": {w.kubeconfig(objects{LoadBalancer: deleted})},
		"check: all is well":                          {fresh(ready), asCAPO},
		"check: from a controller":                    {managed(objects{Controller: true})},
		"check: two checks ignored":                   {fresh(unready), "--ignore=MonitorInSync,EndpointReady", quickTCP},
		"check: one member down":                      {choose(oneDown), asCAPO},
		"check: one member down, with --strict":       {choose(oneDown), asCAPO, "--strict"},
		"check: times out, with --wait":               {fresh(ready), quickTCP, "--wait", "--stable-for=0s", "--timeout=3s"},
		"check: no load balancer matches":             {"--match=a", "--match=b"},
		"check: hardened servers, with --strict":      {fresh(w.apiServer(member.Unauthorized)), asCAPO, "--strict"},
	}
	for _, command := range []string{"plan", "apply", "restore", "status", "check"} {
		lines[command+": CAPO's monitor"] = []string{fresh(ready), quickTCP}
		lines[command+": no monitor"] = []string{fresh(ready, noMonitor), quickTCP}
		lines[command+": tags of a later release"] = []string{fresh(ready, laterTags), quickTCP}
		lines[command+": the cluster's load balancer is gone"] = []string{w.kubeconfig(objects{LoadBalancer: deleted})}
		lines[command+": no such load balancer"] = []string{choose(deleted)}
		lines[command+": an unknown flag"] = []string{choose(deleted), "--unknown"}
	}
	for name, args := range lines {
		command, _, _ := strings.Cut(name, ":")
		lines[name] = slices.Concat([]string{command, "-o=json"}, args)
	}
	lines["config check: a valid file"] = []string{"config", "check", w.file("version: 1")}
	lines["config check: only a warning"] = []string{"config", "check", w.file("defaults: {probe: https}")}
	lines["config check: an invalid file"] = []string{"config", "check", w.file("version: 999")}
	lines["config check: an empty file"] = []string{"config", "check", w.file("")}
	lines["config check: an empty mode"] = []string{"config", "check", w.file("defaults: {mode: }")}
	lines["apply: an empty --profile"] = []string{"apply", fresh(ready), asCAPO, "--profile="}
	lines["plan: an empty --allowed-cloud-hosts"] = []string{"plan", fresh(ready), "--allowed-cloud-hosts="}
	lines["run: an invalid flag"] = []string{"run", choose(deleted), "--log-level=wrong"}
	lines["run: takes -A, which its help leaves out"] = []string{"run", "-A", "--help"}
	lines["unknown: no such command"] = []string{"unknown"}
	return lines
}

func failEtcd(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "[-]etcd failed: reason withheld", http.StatusInternalServerError)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// loneServer adds a load balancer with one member, which the server's certificate names.
func (w *world) loneServer(handler http.HandlerFunc) *simcloud.LoadBalancer {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	return w.loadBalancer(simcloud.Spec{Members: []simcloud.MemberSpec{{Address: address.Addr().String()}}}, address)
}

func TestExitCodesAndJSON(t *testing.T) {
	w := newWorld(t, simcloud.Options{})
	t.Setenv("OS_CLOUD", "sim")
	lines := commandLines(w)
	names := slices.Sorted(maps.Keys(lines))
	outputs := make([]output, len(names))
	var running sync.WaitGroup
	slots := make(chan struct{}, 6) // with more, requests to the servers could time out on a busy machine
	for i, name := range names {
		running.Go(func() {
			slots <- struct{}{}
			outputs[i] = lbhealth(t.Context(), lines[name]...)
			<-slots
		})
	}
	running.Wait()

	var codes []string
	documents := map[string][]any{}
	for i, name := range names {
		o := outputs[i]
		fact := fmt.Sprintf("%s: exit %d", name, o.code)
		if command := lines[name][0]; slices.Contains(lines[name], "-o=json") && o.stdout != "" {
			var document any
			if err := json.Unmarshal([]byte(o.stdout), &document); err != nil {
				t.Fatalf("%s: %v in %+v", name, err, o)
			}
			documents[command] = append(documents[command], document)
			// How far a command gets before it times out depends on the machine.
			if slices.Contains([]string{"plan", "apply", "restore", "status"}, command) && !strings.Contains(name, "times out") {
				fact += ", " + o.results(t)[0].standing()
			}
		}
		codes = append(codes, fact)
	}
	var shapes []string
	for command, printed := range documents {
		shapes = append(shapes, describeJSON(command, printed, false)...)
	}
	t.Run("exit codes", func(t *testing.T) { compareWithGolden(t, "exit-codes", codes) })
	t.Run("JSON", func(t *testing.T) { compareWithGolden(t, "json", shapes) })
}
