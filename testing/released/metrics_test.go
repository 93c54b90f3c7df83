package released

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

var (
	metricRow  = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (gauge|counter|histogram) \\|([^|]*)\\|")
	metricType = regexp.MustCompile(`(?m)^# TYPE (lbhealth_\w+) (\w+)$`)
	labelName  = regexp.MustCompile(`[{,](\w+)="`)
)

// notAtRest are the metrics that take an outage, a swap or a management cluster to appear.
// For these the golden file goes by the manual alone, which a test in pkg/metrics holds to the code.
var notAtRest = []string{
	"bad_member_in_rotation_seconds", "last_bad_member_in_rotation_seconds",
	"member_recovery_duration_seconds", "pool_recovery_duration_seconds", "endpoint_recovery_duration_seconds",
	"last_recovery_duration_seconds", "last_recovery_timestamp_seconds", "unmonitored_gap_duration_seconds",
	"membership_mismatches", "member_readiness_unseen", "stray_members", "probe_unguarded", "api_down_seconds",
}

func TestMetrics(t *testing.T) {
	var documented, atRest []string
	for _, row := range metricRow.FindAllStringSubmatch(readFile(t, "../../docs/reference/metrics.md"), -1) {
		name, labels := "lbhealth_"+row[1], strings.NewReplacer(`\*`, "namespace cluster", ",", " ").Replace(row[3])
		fact := describeMetric(name, row[2], strings.Fields(labels))
		documented = append(documented, fact)
		if !slices.Contains(notAtRest, row[1]) {
			atRest = append(atRest, fact)
		}
	}
	compareWithGolden(t, "metrics", documented)

	address := startController(t)
	missing := atRest
	for deadline := time.Now().Add(30 * time.Second); len(missing) > 0 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		scrape, _ := binary.Scrape(t.Context(), address) // it may not listen yet
		missing = markMissing("", atRest, describeScrape(string(scrape)))
	}
	if len(missing) > 0 {
		t.Errorf("a controller at rest does not export:\n%s\nAn intended break needs a line in CHANGELOG.md.", strings.Join(missing, "\n"))
	}
}

func describeMetric(name, kind string, labels []string) string {
	return fmt.Sprintf("%s: %s %v", name, kind, slices.Sorted(slices.Values(labels)))
}

func describeScrape(scrape string) (facts []string) {
	for _, family := range metricType.FindAllStringSubmatch(scrape, -1) {
		name, kind := family[1], family[2]
		var labels []string
		series := regexp.MustCompile(`(?m)^` + name + `(_count)?[{ ].*`).FindString(scrape)
		for _, label := range labelName.FindAllStringSubmatch(series, -1) {
			labels = append(labels, label[1])
		}
		facts = append(facts, describeMetric(name, kind, labels))
	}
	return facts
}

// startController runs one over a load balancer that passes connections on to three servers. It returns the address of /metrics.
func startController(t *testing.T) string {
	w := newWorld(t, simcloud.Options{})
	var spec simcloud.Spec
	for i, server := range member.MustStartGroup(t, 3) {
		node, address := fmt.Sprint("node-", i), netip.MustParseAddrPort(server.Address)
		if err := server.Identify(node); err != nil {
			t.Fatal(err)
		}
		spec.Members = append(spec.Members, simcloud.MemberSpec{Machine: node, Address: address.Addr().String(), Port: int(address.Port())})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := w.loadBalancer(spec, netip.MustParseAddrPort(listener.Addr().String()))
	address, err := binary.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	config := w.file("defaults: {probe: tcp}")

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.Serve(ctx, listener) })
	running.Go(func() {
		o := lbhealth(ctx, "run", "--os-cloud=sim", "--all", "--config", config, "--metrics-bind-address", address,
			"--health-probe-bind-address=0", "--poll-interval=1s", "--endpoint-probe-interval=1s")
		if o.code != 0 {
			t.Errorf("a controller that is asked to stop must exit with 0: %+v", o)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return address
}
