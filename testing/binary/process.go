package binary

import (
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// Process is lbhealth running in the background.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Logs returns the standard error so far.
func (p *Process) Logs() string { return p.stderr.String() }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	<-p.done
	return Result{p.Stdout(), p.Logs(), p.cmd.ProcessState.ExitCode()}
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() Result { return p.end(syscall.SIGTERM) }

// Kill sends SIGKILL and waits.
func (p *Process) Kill() Result { return p.end(syscall.SIGKILL) }

func (p *Process) end(signal syscall.Signal) Result {
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	return p.Wait()
}

// buffer can be read while the process writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
