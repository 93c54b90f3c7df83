// Package kube runs a real etcd and real kube-apiservers on loopback, for tests
// and benchmarks, and fills them with the objects of Cluster API and CAPO. No
// controller runs: objects change only when the caller changes them.
//
// The programs are looked for in $KUBEBUILDER_ASSETS, then on PATH.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// startTimeout allows for a machine that is running many tests at once.
const startTimeout = 3 * time.Minute

// Process is a server that can be stopped and started again. It is safe for concurrent use.
type Process struct {
	program string
	args    []string
	// LogFile collects the output of every run.
	LogFile string
	// readyURL answers 200 to client once the server can serve.
	readyURL string
	client   *http.Client

	mu     sync.Mutex
	handle *os.Process
	exited chan struct{}
}

func findProgram(name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither in $KUBEBUILDER_ASSETS nor on PATH", name)
	}
	return path, nil
}

// Start launches the server and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	if err := p.WaitReady(ctx); err != nil {
		p.Stop()
		return err
	}
	return nil
}

// Launch starts the server without waiting for it.
func (p *Process) Launch() error {
	path, err := findProgram(p.program)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handle != nil {
		return fmt.Errorf("%s is already running", p.program)
	}
	log, err := os.OpenFile(p.LogFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(path, p.args...)
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.program, err)
	}
	exited := make(chan struct{})
	p.handle, p.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // being killed is the usual end
		p.mu.Lock()
		defer p.mu.Unlock()
		p.handle = nil
		close(exited)
	}()
	return nil
}

// AddFlags adds to the command line of every later run.
func (p *Process) AddFlags(flags ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.args = append(p.args, flags...)
}

// WaitReady waits until the server says that it is ready.
func (p *Process) WaitReady(ctx context.Context) error {
	err := wait.Pace{Pause: 200 * time.Millisecond, Limit: startTimeout}.Until(ctx, p.program, func() (bool, error) {
		select {
		case <-p.Exited():
			return false, errors.New("it exited")
		default:
			return p.ready(ctx), nil
		}
	})
	if err != nil {
		return fmt.Errorf("%w; its log ends:\n%s", err, p.logTail())
	}
	return nil
}

func (p *Process) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.readyURL, nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := p.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}

func (p *Process) logTail() []byte {
	log, _ := os.ReadFile(p.LogFile)
	return log[max(0, len(log)-2000):]
}

// Signal sends, for example, SIGTERM for a graceful stop, or SIGSTOP and SIGCONT to freeze and thaw.
func (p *Process) Signal(signal os.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handle == nil {
		return fmt.Errorf("%s is not running", p.program)
	}
	return p.handle.Signal(signal)
}

// Exited is closed once the latest run has ended, or if there has been none.
func (p *Process) Exited() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited == nil {
		p.exited = make(chan struct{})
		close(p.exited)
	}
	return p.exited
}

// Stop kills the server, if it runs, and waits until it is gone.
func (p *Process) Stop() {
	_ = p.Signal(os.Kill) // fails only if it has already ended
	<-p.Exited()
}

// FreeAddress returns host:port with a port that nothing listens on. The port
// lies below the range of outgoing connections, one of which could otherwise
// take it before the server does, or while the server restarts.
func FreeAddress(host string) (string, error) {
	if ip := net.ParseIP(host); ip == nil {
		return "", fmt.Errorf("%q is not an IP address", host)
	}
	var err error
	for range 50 {
		address := net.JoinHostPort(host, strconv.Itoa(20000+rand.IntN(10000)))
		if _, given := givenAddresses.LoadOrStore(address, true); given {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.Join(fmt.Errorf("no free port on %s", host), err)
}

var givenAddresses sync.Map
