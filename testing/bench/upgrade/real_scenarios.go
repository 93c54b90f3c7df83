package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
)

// upgradeStock prepares a stock cluster with doctor's patch, and upgrades its control plane in the same roll-out.
// The workers are not replaced, and so keep client-go's slow pings.
func upgradeStock(ctx context.Context, p *providers, record func(outcome)) (err error) {
	const name = "stock"
	c, err := p.create(ctx, clusterSpec{Name: name, Version: kubeadm.EarlierVersion, Planes: planeSize, Workers: workerCount})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.abandon(ctx, name, c)) }()
	err = inTurn(
		func() error { return awaitMachines(ctx, c, planeSize, workerCount) },
		func() error { return c.admitClients(ctx) },
		func() error { return p.awaitTuned(ctx, name, planeSize) },
	)
	if err != nil {
		return err
	}
	begin := func() error {
		// With the control plane paused, the patch and the new version make one roll-out.
		return inTurn(
			func() error { return p.patch(ctx, "kubeadmcontrolplane", name, pause) },
			func() error { return p.applyDoctorsPatch(ctx, name) },
			func() error {
				return p.patch(ctx, "kubeadmcontrolplane", name, `[
					{"op": "replace", "path": "/spec/version", "value": "`+kubeadm.Version+`"},
					{"op": "replace", "path": "/spec/machineTemplate/spec/infrastructureRef/name", "value": "stock-control-plane-`+kubeadm.Version+`"}]`)
			},
			func() error { return p.patch(ctx, "kubeadmcontrolplane", name, resume("/metadata")) },
			func() error { return c.awaitAgents(ctx) },
		)
	}
	for range planeSize {
		o, err := p.followReplacement(ctx, c, begin)
		if err != nil {
			return err
		}
		record(o)
		begin = func() error { return nil }
	}
	if err := awaitMachines(ctx, c, planeSize, workerCount); err != nil {
		return err
	}
	p.expect(ctx, "upgrade: the API server's version", `"gitVersion": "`+kubeadm.Version+`",`, c.planes()[0], "curl -sk https://localhost:6443/version | grep gitVersion")
	return nil
}

const pause = `[{"op": "add", "path": "/metadata/annotations/cluster.x-k8s.io~1paused", "value": ""}]`

func resume(metadata string) string {
	return `[{"op": "remove", "path": "` + metadata + `/annotations/cluster.x-k8s.io~1paused"}]`
}

// followReplacement measures until Nova has destroyed the oldest machine, which is the one that a KubeadmControlPlane replaces next.
func (p *providers) followReplacement(ctx context.Context, c *cluster, begin func() error) (outcome, error) {
	planes := c.planes()
	old, witness := planes[0], planes[1]
	ended := make(chan time.Time, 1)
	p.nova.mu.Lock()
	p.nova.beforeEnd = func(m *kubeadm.Machine) {
		if m == old {
			ended <- time.Now()
		}
	}
	p.nova.mu.Unlock()
	if err := c.arrangeWorstCase(ctx, old, witness); err != nil {
		return outcome{}, err
	}
	return c.observe(ctx, old, witness, func(o *outcome) error {
		err := inTurn(begin, func() error {
			return await(ctx, "the new machine", func() error {
				if len(c.planes()) <= planeSize {
					return errors.New("it has not been booted")
				}
				return nil
			})
		}, func() error { return awaitServer(ctx, c.planes()[planeSize]) })
		if err != nil {
			return err
		}
		o.Pinned = c.countConnected(ctx, old)
		select {
		case at := <-ended:
			return o.noteRemoval(old, witness, at)
		case <-time.After(5 * time.Minute):
			return fmt.Errorf("%s has not been deleted", old.Name)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// patchHardened applies doctor's patch to a cluster that lacks everything, and then boots a node of each kind.
func (p *providers) patchHardened(ctx context.Context, class bool) (err error) {
	name, kind, metadata, replicas := "hardened", "kubeadmcontrolplane", "/metadata", "/spec/replicas"
	workersKind := "machinedeployment"
	if class {
		name, kind, metadata, replicas = "classy", "cluster", "/spec/topology/controlPlane/metadata", "/spec/topology/workers/machineDeployments/0/replicas"
		workersKind = "cluster"
	}
	c, err := p.create(ctx, clusterSpec{Name: name, Version: kubeadm.Version, Planes: 1, Hardened: true, Class: class})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.abandon(ctx, name, c)) }()
	err = inTurn(
		func() error { return p.awaitDoctor(ctx, name, "missing missing missing missing") },
		func() error { return p.applyDoctorsPatch(ctx, name) },
		func() error { return p.patch(ctx, kind, name, resume(metadata)) },
		func() error { return awaitMachines(ctx, c, 1, 0) },
		func() error {
			return p.patch(ctx, workersKind, name, `[{"op": "replace", "path": "`+replicas+`", "value": 1}]`)
		},
		func() error { return awaitMachines(ctx, c, 1, 1) },
		func() error { return c.awaitAgents(ctx) },
		func() error { return p.awaitDoctor(ctx, name, "ok ok ok ok") },
	)
	if err != nil {
		return err
	}
	plane, worker := c.planes()[0], c.workers()[0]
	p.expect(ctx, name+": anonymous /readyz, /livez and /version", "200 200 401", plane,
		`for path in readyz livez version; do curl -sk -o /dev/null -w '%{http_code} ' https://localhost:6443/$path; done`)
	p.expect(ctx, name+": the API server's flags", "--profiling=false --shutdown-delay-duration=15s", plane,
		`tr '\0' '\n' </proc/$(pgrep -x kube-apiserver)/cmdline | grep -e shutdown-delay -e profiling -e oidc -e anonymous | sort`)
	p.expect(ctx, name+": runs of the API server", "0.log", plane, "ls /var/log/pods/*/kube-apiserver")
	p.expect(ctx, name+": the worker's pings", "HTTP2_PING_TIMEOUT_SECONDS=5 HTTP2_READ_IDLE_TIMEOUT_SECONDS=10", worker,
		`tr '\0' '\n' </proc/$(pgrep -x kubelet)/environ | grep HTTP2 | sort`)
	for _, m := range []*kubeadm.Machine{plane, worker} {
		p.expect(ctx, name+": a file that the cluster had", "kept", m, "cat /etc/theirs")
	}
	return nil
}

// awaitDoctor waits until it shows these four for the needs that a patch can meet.
func (p *providers) awaitDoctor(ctx context.Context, name, cells string) error {
	return await(ctx, "doctor to show "+cells, func() error {
		result, err := p.doctor(ctx, name, "--no-headers", "--ignore=monitor,route")
		if err == nil && !strings.HasSuffix(strings.Join(strings.Fields(result.Stdout), " "), name+" "+cells) {
			return errors.New(result.String())
		}
		return err
	})
}
