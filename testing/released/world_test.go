package released

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/cli"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// output is what a command left.
type output struct {
	code           int
	stdout, stderr string
}

// lbhealth runs a command line. It does so in this process, as Go's test cache would not notice a change to a binary.
func lbhealth(ctx context.Context, args ...string) output {
	var stdout, stderr strings.Builder
	code := cli.Run(ctx, "v1.2.3", args, &stdout, &stderr)
	return output{code, stdout.String(), stderr.String()}
}

// result is the part of a command's JSON for one cluster that the tests look into.
type result struct {
	Cluster, State, Reason string
	Steps                  []struct{ Action string }
	Origins                map[string]string
	Members                []struct{ Drained, SetAside, Returning bool }
	Endpoint               struct{ State string }
}

func (r result) standing() string { return r.State + " (" + r.Reason + ")" }

func (o output) results(t *testing.T) []result {
	t.Helper()
	var printed struct{ Results []result }
	if err := json.Unmarshal([]byte(o.stdout), &printed); err != nil || len(printed.Results) == 0 {
		t.Fatalf("no results (%v) in %+v", err, o)
	}
	return printed.Results
}

// world is a simulated cloud, which clouds.yaml calls sim.
type world struct {
	*simcloud.Cloud
	t          *testing.T
	cloudsYAML []byte
}

func newWorld(t *testing.T, options simcloud.Options) *world {
	w := &world{Cloud: simcloud.New(options), t: t}
	server := httptest.NewServer(w.Cloud)
	t.Cleanup(server.Close)
	w.cloudsYAML = w.CloudsYAML(server.URL, simcloud.DefaultProject)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OS_CLIENT_CONFIG_FILE", w.file(string(w.cloudsYAML)))
	return w
}

// file returns the path of a new file with this text.
func (w *world) file(text string) string {
	path := filepath.Join(w.t.TempDir(), "file.yaml")
	writeFile(w.t, path, text)
	return path
}

// apiServer starts a stand-in, and returns its address.
func (w *world) apiServer(mode member.Mode) netip.AddrPort {
	server := member.MustStartGroup(w.t, 1)[0]
	if err := server.Set(mode); err != nil {
		w.t.Fatal(err)
	}
	return netip.MustParseAddrPort(server.Address)
}

// loadBalancer adds one whose own address is this one.
func (w *world) loadBalancer(spec simcloud.Spec, address netip.AddrPort) *simcloud.LoadBalancer {
	spec.VIP, spec.Port = address.Addr().String(), int(address.Port())
	return w.AddLoadBalancer(spec)
}
