// Package realcapo runs the real manager of cluster-api-provider-openstack, with its CRDs and webhooks,
// against a management cluster and the lab. The user brings the binary. Only Nova is a stand-in.
package realcapo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/webhook"
)

// Manager is one run of CAPO.
type Manager struct {
	// LogFile has its output.
	LogFile string

	process *os.Process
	exited  chan struct{}
}

// Start installs a release's CRDs and webhooks, over any earlier ones, and runs its manager until Stop.
// binary is bin/manager in the release's source tree, and dir is for the run's files.
func Start(ctx context.Context, m *kube.Management, binary, dir string) (*Manager, error) {
	address, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return nil, err
	}
	server, err := webhook.NewServer(address)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := m.AdminKubeconfig()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(filepath.Dir(binary), "..", "config")
	if err := errors.Join(server.WriteKeys(dir), install(ctx, m, config, server)); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	cmd := exec.CommandContext(ctx, binary, "--kubeconfig", kubeconfig, "--webhook-port", port, "--webhook-cert-dir", dir,
		"--health-addr=0", "--diagnostics-address=0", "--v=2")
	manager, err := launch(cmd, filepath.Join(dir, "capo.log"))
	if err != nil {
		return nil, err
	}
	if err := manager.awaitWebhooks(ctx, address); err != nil {
		manager.Stop()
		return nil, err
	}
	return manager, nil
}

func launch(cmd *exec.Cmd, logFile string) (*Manager, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start CAPO: %w", err)
	}
	m := &Manager{LogFile: logFile, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // being killed is the usual end
		close(m.exited)
	}()
	return m, nil
}

func (m *Manager) awaitWebhooks(ctx context.Context, address string) error {
	return cloudapi.Poll(ctx, "CAPO's webhooks", func() (bool, error) {
		select {
		case <-m.exited:
			log, _ := os.ReadFile(m.LogFile)
			return false, fmt.Errorf("CAPO has exited:\n%s", log)
		default:
		}
		conn, err := net.DialTimeout("tcp", address, time.Second)
		return err == nil && conn.Close() == nil, nil
	})
}

// Stop kills the manager. Its webhooks stay registered, and so refuse every write until the next Start.
func (m *Manager) Stop() {
	_ = m.process.Kill() // it may have exited
	<-m.exited
}
