package main

import (
	"errors"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"lbhealth": main}) }

// quickConfig gives the shortest trial there can be.
const quickConfig = "providers: {amphora: {timings: {delay: 1, timeout: 1, maxRetries: 1, maxRetriesDown: 1}}}"

// world is a script's simulated cloud, and the stand-in API server that its load balancers' addresses lead to.
type world struct {
	cloud    *simcloud.Cloud
	endpoint *member.Server
	named    map[string]*simcloud.LoadBalancer
	// servers stand behind the one load balancer that plane adds.
	servers member.Group
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "lb": addLoadBalancer, "members": setMembers, "writes": writes, "pool": showPool, "hang": hang,
			"plane": addPlane, "server": setServer, "share-certificate": shareCertificate, "set-aside": setAside,
			"endpoint": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(worldOf(ts).endpoint.Set(member.Mode(args[0])))
			},
		},
	})
}

func setUp(env *testscript.Env) error {
	endpoint, err := member.Start("127.0.0.1:0")
	if err != nil {
		return err
	}
	w := &world{cloud: simcloud.New(simcloud.Options{Heartbeat: 100 * time.Millisecond}), endpoint: endpoint, named: map[string]*simcloud.LoadBalancer{}}
	server := httptest.NewServer(w.cloud)
	env.Defer(server.Close)
	env.Defer(endpoint.Close)
	env.Values["world"] = w
	env.Setenv("OS_CLOUD", "sim")
	return errors.Join(
		os.WriteFile(filepath.Join(env.WorkDir, "clouds.yaml"), w.cloud.CloudsYAML(server.URL, simcloud.DefaultProject), 0o600),
		os.WriteFile(filepath.Join(env.WorkDir, "quick.yaml"), []byte(quickConfig), 0o600),
	)
}

func worldOf(ts *testscript.TestScript) *world { return ts.Value("world").(*world) }

// exits CODE ARGS... runs lbhealth.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failed, ok := errors.AsType[*exec.ExitError](ts.Exec("lbhealth", args[1:]...)); ok {
		code = failed.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// lb VARIABLE [FLAG...] adds a load balancer, and puts its id in the variable.
func addLoadBalancer(ts *testscript.TestScript, _ bool, args []string) {
	w := worldOf(ts)
	_, port, _ := strings.Cut(w.endpoint.Address, ":")
	spec := simcloud.Spec{Cluster: "default/" + strings.ToLower(args[0]), Tags: []string{"theirs"}}
	spec.Port, _ = strconv.Atoi(port)
	flags := flag.NewFlagSet("lb", flag.ContinueOnError)
	flags.StringVar(&spec.Provider, "provider", "", "")
	flags.StringVar(&spec.Name, "name", "", "")
	flags.BoolFunc("two-ports", "", func(string) error {
		spec.AdditionalPorts = []int{9345}
		return nil
	})
	flags.StringVar(&spec.VIP, "vip", "", "")
	floatingIP, sticky := flags.String("floating-ip", "", ""), flags.Bool("sticky", false, "")
	otherVIP, description, protocol := flags.String("other-vip", "", ""), flags.String("description", "", ""), flags.String("protocol", "", "")
	noMonitors := flags.Bool("no-monitors", false, "")
	flags.BoolFunc("web-site", "", func(string) error {
		site := httptest.NewTLSServer(http.NotFoundHandler())
		ts.Defer(site.Close)
		spec.Port = site.Listener.Addr().(*net.TCPAddr).Port
		return nil
	})
	ts.Check(flags.Parse(args[1:]))
	spec.Name = strings.ReplaceAll(spec.Name, "<ESC>", "\x1b")
	l := w.cloud.AddLoadBalancer(spec)
	l.Edit(func(s *simcloud.State) {
		s.FloatingIP, s.AdditionalVIPs, s.Description = *floatingIP, strings.Fields(*otherVIP), *description
		s.Pool().Persistent, s.Pool().Listener.Protocol = *sticky, *protocol
		if s.NoMonitors = *noMonitors; s.NoMonitors {
			s.Pool().Monitor = nil
		}
	})
	w.named[args[0]] = l
	ts.Setenv(args[0], l.ID)
}

// members VARIABLE refused|incompatible INDEX... sets how members answer the load balancer's checks.
func setMembers(ts *testscript.TestScript, _ bool, args []string) {
	answer := map[string]simcloud.Answer{"ready": simcloud.Ready, "refused": simcloud.Refused, "incompatible": simcloud.Incompatible}[args[1]]
	for _, arg := range args[2:] {
		worldOf(ts).named[args[0]].SetAnswer(answer, index(ts, arg))
	}
}

// hang ROUTE makes the cloud leave such requests unanswered, and answer all others.
func hang(ts *testscript.TestScript, _ bool, args []string) {
	worldOf(ts).cloud.SetHook(func(r simcloud.Request) simcloud.Fault {
		if r.Route == args[0] {
			return simcloud.Fault{Delay: time.Minute}
		}
		return simcloud.Fault{}
	})
}

// writes asserts that Octavia has had a write since the last call, or with ! that it has not.
func writes(ts *testscript.TestScript, neg bool, _ []string) {
	cloud := worldOf(ts).cloud
	if got := cloud.Writes(); (len(got) == 0) != neg {
		ts.Fatalf("writes: %v", got)
	}
	cloud.ForgetRequests()
}

// pool VARIABLE prints the API pool's monitor, algorithm and tags.
func showPool(ts *testscript.TestScript, _ bool, args []string) {
	pool := worldOf(ts).named[args[0]].State().Pool()
	_, err := ts.Stdout().Write([]byte(pool.Monitor.String() + " " + pool.Algorithm + " " + strings.Join(pool.Tags, " ") + "\n"))
	ts.Check(err)
}
