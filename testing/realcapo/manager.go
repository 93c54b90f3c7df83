// Package realcapo runs the real managers of cluster-api-provider-openstack and of Cluster API, with their CRDs
// and webhooks, against a management cluster and the lab. The user brings the binaries. Only Nova is a stand-in.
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

// Provider is a manager in its source tree.
type Provider struct {
	Name, Binary string
	// Config is the directory with its CRDs and webhooks.
	Config string
	Flags  []string
}

// CAPO takes bin/manager in a release's source tree.
func CAPO(binary string) Provider {
	return Provider{Name: "capo", Binary: binary, Config: filepath.Join(filepath.Dir(binary), "..", "config")}
}

// ClusterAPI returns the core and the two kubeadm providers. It takes the core's bin/manager in a source tree of 1.12, with the others beside it.
func ClusterAPI(binary string) []Provider {
	in := func(path string) string { return filepath.Join(filepath.Dir(binary), "..", path) }
	classes := []string{"--feature-gates=ClusterTopology=true"}
	return []Provider{
		{"capi", binary, in("config"), classes},
		{"kubeadm-bootstrap", in("bin/kubeadm-bootstrap-manager"), in("bootstrap/kubeadm/config"), nil},
		{"kubeadm-control-plane", in("bin/kubeadm-control-plane-manager"), in("controlplane/kubeadm/config"), classes},
	}
}

// Manager is one run of a provider.
type Manager struct {
	// LogFile has its output.
	LogFile string

	process *os.Process
	exited  chan struct{}
}

// Start installs a release's CRDs and webhooks, over any earlier ones, and runs its manager until Stop.
// dir is for this run's files alone.
func Start(ctx context.Context, m *kube.Management, p Provider, dir string) (*Manager, error) {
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
	if err := errors.Join(server.WriteKeys(dir), install(ctx, m, p, server)); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	flags := []string{"--kubeconfig", kubeconfig, "--webhook-port", port, "--webhook-cert-dir", dir, "--health-addr=0", "--diagnostics-address=0", "--v=2"}
	manager, err := launch(exec.CommandContext(ctx, p.Binary, append(flags, p.Flags...)...), filepath.Join(dir, p.Name+".log"))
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
		return nil, fmt.Errorf("start a manager: %w", err)
	}
	m := &Manager{LogFile: logFile, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // being killed is the usual end
		close(m.exited)
	}()
	return m, nil
}

func (m *Manager) awaitWebhooks(ctx context.Context, address string) error {
	return cloudapi.Poll(ctx, "the manager's webhooks", func() (bool, error) {
		select {
		case <-m.exited:
			log, _ := os.ReadFile(m.LogFile)
			return false, fmt.Errorf("the manager has exited:\n%s", log)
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
