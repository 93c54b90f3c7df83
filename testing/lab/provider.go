package lab

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// StallOVNAgent stops the OVN provider's agent, which passes OVN's events on, until resume is called.
// It stands in for an agent with a long queue, and holds up every OVN load balancer of the lab.
func (l *Lab) StallOVNAgent(ctx context.Context) (resume func() error, err error) {
	parent, err := l.pid("octavia-driver-agent")
	if err != nil {
		return nil, err
	}
	out, err := exec.CommandContext(ctx, "pgrep", "--parent", parent, "--full", "provider_agent").Output()
	pid, notOne := strconv.Atoi(strings.TrimSpace(string(out)))
	if err := errors.Join(err, notOne); err != nil {
		return nil, fmt.Errorf("find the OVN provider's agent: %w", err)
	}
	return func() error { return syscall.Kill(pid, syscall.SIGCONT) }, syscall.Kill(pid, syscall.SIGSTOP)
}

// OVNRecordsError reports whether the provider's own record, in the northbound database, has the member as ERROR.
func (b *LoadBalancer) OVNRecordsError(ctx context.Context, memberID string) (bool, error) {
	out, err := b.lab.findInOVN(ctx, "nb", "load_balancer", "external_ids", "name="+b.ID)
	return strings.Contains(strings.ReplaceAll(out, `\`, ""), fmt.Sprintf(`%q: "ERROR"`, memberID)), err
}
