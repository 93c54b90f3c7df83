//go:build e2e

package cli

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// hangUpInMidSwap runs apply, and does what a closing terminal does as soon as
// Octavia has accepted the new monitor. It returns when apply has ended.
func (s *site) hangUpInMidSwap() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	defer cancel()
	path, err := binary.Path()
	must(s.t, err)
	apply := s.command("apply")
	// If the tests themselves run under nohup, the command would inherit an ignored SIGHUP.
	cmd := exec.CommandContext(ctx, "env", append([]string{"--default-signal", path}, apply.Args...)...)
	cmd.Env = apply.Env
	// The few lines until then fit into the pipes, so nobody needs to read them.
	stdout, err := cmd.StdoutPipe()
	must(s.t, err)
	stderr, err := cmd.StderrPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	for !slices.Contains(s.accepted(), createHTTPS) {
		select {
		case err := <-ended:
			s.t.Fatalf("apply ended (%v) before the new monitor, after %q", err, s.tap.Writes())
		case <-time.After(5 * time.Millisecond):
		}
	}
	must(s.t, stdout.Close())
	must(s.t, stderr.Close())
	// One SIGHUP comes from the shell, and another from the kernel when the shell exits.
	must(s.t, cmd.Process.Signal(syscall.SIGHUP))
	time.Sleep(100 * time.Millisecond)
	_ = cmd.Process.Signal(syscall.SIGHUP) // it fails if the first one killed, which the exit code shows

	if err := <-ended; cmd.ProcessState.ExitCode() != 1 {
		s.t.Errorf("apply: got %v, want exit code 1 for the output that it could not write", err)
	}
}

func TestAHangUpInMidSwapStillRollsBackABadProbe(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Incompatible)

	s.expectNoFailures("the swap and its rollback", s.hangUpInMidSwap)

	s.expectMonitor(capoDefault)
	s.expectServing()
}

func TestAHangUpInMidSwapFailsNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)

	s.expectNoFailures("the swap and its trial", s.hangUpInMidSwap)

	s.expectMonitor(tunedHTTPS)
	s.expectServing()
	if tags := strings.Join(s.poolTags(), " "); strings.Contains(tags, "lbhealth/v1/trial") {
		t.Errorf("the trial has not ended: %s", tags)
	}
}
