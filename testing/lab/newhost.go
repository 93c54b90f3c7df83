package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/wait"
)

// NewHost returns a network namespace that has only loopback, and lasts until ctx ends. It needs no running lab.
func NewHost(ctx context.Context, ip string) (Host, error) {
	holder := exec.CommandContext(ctx, "unshare", "--net", "sleep", "86400")
	if err := holder.Start(); err != nil {
		return Host{}, err
	}
	go func() { _ = holder.Wait() }() // being killed is its only end
	h := Host{IP: ip, namespace: "/proc/" + strconv.Itoa(holder.Process.Pid) + "/ns/net"}
	// Until unshare has done its work, entering the process would configure the caller's own network.
	err := wait.Pace{Pause: 10 * time.Millisecond, Limit: time.Minute}.Until(ctx, "a network namespace", func() (bool, error) {
		program, err := os.ReadFile("/proc/" + strconv.Itoa(holder.Process.Pid) + "/comm")
		return string(program) == "sleep\n", err
	})
	if err != nil {
		return Host{}, err
	}
	return h, h.Configure("link set lo up")
}

// Namespace returns the path of the host's network namespace, as ip and nsenter take it.
func (h Host) Namespace() string { return h.namespace }

// Configure runs commands of ip(8) on the host.
func (h Host) Configure(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return h.Inside(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("ip %q: %w: %s", commands, err, out)
		}
		return nil
	})
}
