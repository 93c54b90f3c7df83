//go:build linux

package main

import (
	"bytes"
	"context"
	"io"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// site is a simulated cloud with one load balancer, and a directory that holds its clouds.yaml.
type site struct {
	t        *testing.T
	cloud    *simcloud.Cloud
	balancer *simcloud.LoadBalancer
	dir      string
}

func newSite(t *testing.T) *site {
	endpoint, err := member.Start("127.0.0.1:0")
	must(t, err)
	t.Cleanup(endpoint.Close)
	s := &site{t: t, cloud: simcloud.New(simcloud.Options{Heartbeat: 100 * time.Millisecond}), dir: t.TempDir()}
	s.balancer = s.cloud.AddLoadBalancer(simcloud.Spec{Port: int(netip.MustParseAddrPort(endpoint.Address).Port())})
	server := httptest.NewServer(s.cloud)
	t.Cleanup(server.Close)
	must(t, os.WriteFile(filepath.Join(s.dir, "clouds.yaml"), s.cloud.CloudsYAML(server.URL, simcloud.DefaultProject), 0o600))
	must(t, os.WriteFile(filepath.Join(s.dir, "quick.yaml"), []byte(quickConfig), 0o600))
	return s
}

// command prepares a command line, which is killed if it takes over a minute.
func (s *site) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	words := strings.Fields(line)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "OS_CLOUD=sim"}
	return cmd
}

const applyQuickly = "lbhealth apply --all --config quick.yaml --heartbeat 100ms"

// A step is something that the user does to a running command.
type step func(process *os.Process, output io.Closer) error

func send(signal syscall.Signal) step {
	return func(process *os.Process, _ io.Closer) error { return process.Signal(signal) }
}

func closePipe(_ *os.Process, output io.Closer) error { return output.Close() }

// The two writes of a swap.
const (
	deleteMonitor = "DELETE healthmonitors/ID"
	createMonitor = "POST healthmonitors"
)

// disturb runs a command whose output goes to a pipe, and takes the steps between the effect of a
// write and its reply. It returns the exit code, -1 after a kill, and the output that was read.
func (s *site) disturb(line, write string, steps ...step) (code int, output string) {
	reached, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(reached)
		select {
		case <-resume:
		case <-s.t.Context().Done():
		}
	})
	s.cloud.SetHook(func(r simcloud.Request) simcloud.Fault {
		if r.Route == write {
			return simcloud.Fault{Then: pause}
		}
		return simcloud.Fault{}
	})
	// If the tests themselves run under nohup, the command would inherit an ignored SIGHUP.
	cmd := s.command("env --default-signal " + line)
	pipe, err := cmd.StdoutPipe()
	must(s.t, err)
	cmd.Stderr = cmd.Stdout
	must(s.t, cmd.Start())
	read := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(pipe) // a step may close it
		read <- string(text)
	}()
	select {
	case <-reached:
	case text := <-read:
		s.t.Fatalf("the command ended before the swap:\n%s", text)
	}
	for _, step := range steps {
		must(s.t, step(cmd.Process, pipe))
		time.Sleep(500 * time.Millisecond) // signals that arrive together count as one
	}
	close(resume)
	output = <-read
	_ = cmd.Wait() // the exit code says it all
	return cmd.ProcessState.ExitCode(), output
}

func TestAStopInMidSwapStillRollsBackABadProbe(t *testing.T) {
	t.Parallel()
	hangUp, interrupt := send(syscall.SIGHUP), send(syscall.SIGINT)
	for name, tc := range map[string]struct {
		steps []step
		code  int
	}{
		"interrupt":                 {[]step{interrupt}, 2},
		"hang-up":                   {[]step{hangUp}, 2},
		"hang-up after interrupt":   {[]step{interrupt, hangUp}, 2},
		"SIGTERM after hang-up":     {[]step{hangUp, send(syscall.SIGTERM)}, 2},
		"closed pipe":               {[]step{closePipe}, 1},
		"closed terminal":           {[]step{closePipe, hangUp, hangUp}, 1},
		"Ctrl-C that also ends tee": {[]step{closePipe, interrupt}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.balancer.SetAnswer(simcloud.Incompatible)
			code, output := s.disturb(applyQuickly, createMonitor, tc.steps...)
			if code != tc.code || code == 2 && !strings.Contains(output, "stopping once") {
				t.Errorf("exit code %d, want %d after an orderly stop:\n%s", code, tc.code, output)
			}
			pool := s.balancer.State().Pool()
			if !pool.Monitor.Working() || pool.Monitor.Type != lb.TCP || !strings.Contains(strings.Join(pool.Tags, " "), "reason=TrialFailed") {
				t.Errorf("left %s and the tags %q, want TCP after a failed trial", pool.Monitor, pool.Tags)
			}
		})
	}
}

func TestAHangUpLeavesNoPoolWithoutAMonitor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	code, _ := s.disturb(applyQuickly, deleteMonitor, closePipe, send(syscall.SIGHUP))
	if monitor := s.balancer.State().Pool().Monitor; code != 1 || !monitor.Working() {
		t.Errorf("exit code %d and %s, want 1 and a monitor", code, monitor)
	}
}

func TestASecondInterruptKills(t *testing.T) {
	t.Parallel()
	code, output := newSite(t).disturb(applyQuickly, createMonitor, send(syscall.SIGINT), send(syscall.SIGTERM))
	if code != -1 {
		t.Errorf("exit code %d, want a kill:\n%s", code, output)
	}
}

func TestNohupKeepsAHangUpIgnored(t *testing.T) {
	t.Parallel()
	code, output := newSite(t).disturb("nohup "+applyQuickly, deleteMonitor, send(syscall.SIGHUP))
	if code != 0 || strings.Contains(output, "stopping") {
		t.Errorf("exit code %d, want an undisturbed run:\n%s", code, output)
	}
}

func TestAFailedWriteToStdoutIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lines := []string{"", "--help", "help apply", "completion bash", "config check quick.yaml", "status --all --watch"}
	for _, line := range []string{"version", "compute", "plan --all", "restore --all", "status --all", "check --all"} {
		lines = append(lines, line, line+" -o json")
	}
	for cause, stdout := range map[string]*os.File{"no space left on device": fullDisk(t), "broken pipe": closedPipe(t)} {
		for _, line := range lines {
			var stderr bytes.Buffer
			cmd := s.command("lbhealth " + line)
			cmd.Stdout, cmd.Stderr = stdout, &stderr
			err := cmd.Run()
			want := "Error: cannot write to standard output: write /dev/stdout: " + cause + "\n"
			if cmd.ProcessState.ExitCode() != 1 || !strings.HasSuffix(stderr.String(), want) || strings.Contains(stderr.String(), "stopping") {
				t.Errorf("%q: got %v and %q, want exit code 1 and %q", line, err, &stderr, want)
			}
		}
	}
}

func TestTheControllerStopsWhenItsLogPipeCloses(t *testing.T) {
	t.Parallel()
	cmd := newSite(t).command("lbhealth run --all --metrics-bind-address 0 --health-probe-bind-address 0")
	cmd.Stderr = closedPipe(t)
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v, want exit code 1", err)
	}
}

func TestALogOnAFullDiskStopsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cmd := s.command(applyQuickly)
	cmd.Stderr = fullDisk(t)
	must(t, cmd.Run())
	if monitor := s.balancer.State().Pool().Monitor; monitor.Type != lb.HTTPS {
		t.Errorf("left %s, want HTTPS", monitor)
	}
}

func fullDisk(t *testing.T) *os.File {
	file, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func closedPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	t.Cleanup(func() { writer.Close() })
	return writer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
