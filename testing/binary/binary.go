// Package binary builds the real lbhealth command and runs it as a user would.
package binary

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
}

// Path builds the command, once for each process, and returns where it is.
func Path() (string, error) { return build() }

// build leaves the command in Go's build cache, as `go run` does. Test processes
// then share one link step, and none has anything to clean up.
var build = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	// Only a run that finds the executable cached names the lasting copy.
	for range 3 {
		cmd := exec.Command("go", "run", "-exec", "echo", "./cmd/lbhealth")
		cmd.Dir, cmd.Stderr = root, &stderr
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("build lbhealth: %w\n%s", err, &stderr)
		}
		if path, err := exec.LookPath(strings.TrimSpace(string(out))); err == nil {
			return path, nil
		}
	}
	return "", errors.New("build lbhealth: Go did not cache the executable; is the source changing?")
})

// Command is one invocation of lbhealth.
type Command struct {
	Args []string
	// Env is added to an environment from which OS_* and KUBECONFIG have been removed.
	Env []string
	Dir string
	// Path runs another copy of lbhealth than the one built from this checkout.
	Path string
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	// Code is the exit code, or -1 after a signal.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs the command to its end. An exit code is no error.
func (c Command) Run(ctx context.Context) (Result, error) {
	p, err := c.Start(ctx)
	if err != nil {
		return Result{}, err
	}
	return p.Wait(), ctx.Err()
}

// MustRun is Run for a test, which fails unless the command exits with code.
func (c Command) MustRun(t testing.TB, code int) Result {
	t.Helper()
	result, err := c.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if result.Code != code {
		t.Fatalf("lbhealth %s: want exit %d, got %s", strings.Join(c.Args, " "), code, result)
	}
	return result
}

// Start starts the command in the background. The end of ctx kills it.
func (c Command) Start(ctx context.Context) (_ *Process, err error) {
	if c.Path == "" {
		if c.Path, err = Path(); err != nil {
			return nil, err
		}
	}
	p := &Process{cmd: exec.CommandContext(ctx, c.Path, c.Args...), done: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OS_") || strings.HasPrefix(v, "KUBECONFIG=")
	})
	p.cmd.Env, p.cmd.Dir = append(inherited, c.Env...), c.Dir
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the exit code says it all
		close(p.done)
	}()
	return p, nil
}

// MustStart is Start for a test, whose end kills the process and, on a failure, shows its log.
func (c Command) MustStart(t testing.TB) *Process {
	t.Helper()
	p, err := c.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if result := p.Kill(); t.Failed() {
			t.Logf("lbhealth %s: %s", strings.Join(c.Args, " "), result)
		}
	})
	return p
}
