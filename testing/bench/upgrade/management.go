package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// logDir gets the logs of lbhealth and of the providers.
const logDir = "bin/upgrade-logs"

// management is the management cluster, with the real lbhealth.
type management struct {
	*kube.Management
	kubeconfig, metricsAddress string
	controller                 *binary.Process
}

func startManagement(ctx context.Context, g kube.Generation) (*management, error) {
	crd, err := os.ReadFile("deploy/chart/files/crd.yaml")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return nil, err
	}
	m := &management{}
	if m.metricsAddress, err = kube.FreeAddress("127.0.0.1"); err != nil {
		return nil, err
	}
	if m.Management, err = kube.Start(ctx, g); err != nil {
		return nil, err
	}
	m.kubeconfig, err = m.AdminKubeconfig()
	if err = errors.Join(err, m.Apply(ctx, crd)); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (m *management) startController(ctx context.Context, config string) (err error) {
	path := filepath.Join(filepath.Dir(m.kubeconfig), "lbhealth.yaml")
	if err := os.WriteFile(path, []byte("version: 1\n"+config), 0o600); err != nil {
		return err
	}
	args := []string{"run", "--kubeconfig", m.kubeconfig, "--config", path, "--leader-elect", "--metrics-bind-address", m.metricsAddress, "--health-probe-bind-address", "0"}
	m.controller, err = binary.Command{Path: program, Args: args}.Start(ctx)
	return err
}

// awaitTuned waits until the controller has nothing left to do, and watches each of the cluster's servers.
func (m *management) awaitTuned(ctx context.Context, name string, servers int) error {
	return await(ctx, "lbhealth to tune the load balancer", func() error {
		metrics, err := binary.Scrape(ctx, m.metricsAddress)
		cluster := fmt.Sprintf("cluster=%q", name)
		tuned, watched := metrics.Sum("lbhealth_cluster_state", cluster, fmt.Sprintf("state=%q", lb.Tuned)) > 0, int(metrics.Sum("lbhealth_watched_members", cluster))
		if err == nil && (!tuned || watched != servers) {
			return fmt.Errorf("tuned is %t, and it watches %d servers; see %s", tuned, watched, logDir)
		}
		return err
	})
}

func (m *management) close() error {
	defer m.Stop()
	if m.controller == nil {
		return nil
	}
	return os.WriteFile(filepath.Join(logDir, "lbhealth.log"), []byte(m.controller.Stop().Stderr), 0o644)
}
