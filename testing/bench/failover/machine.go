package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// machine is a control-plane host: one API server, its own way to etcd, and what runs beside it.
type machine struct {
	*kube.APIServer
	name string
	host lab.Host
	link *link
	// hardened means that anonymous access is off.
	hardened bool
	// stopNeighbours ends the probes and the writer. It is nil before boot.
	stopNeighbours context.CancelFunc
	// passPackets is set while the machine's packets are dropped.
	passPackets func() error
}

// boot does not wait for the server to be ready.
func (m *machine) boot() error {
	client, err := kubernetes.NewForConfig(m.Config())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.stopNeighbours = cancel
	go readinessProbe.run(ctx, m)
	go livenessProbe.run(ctx, m)
	go m.keepWriting(ctx, client)
	return m.launch()
}

func (m *machine) launch() error { return m.host.Inside(m.Launch) }

// harden turns anonymous access off, from the server's next launch.
func (m *machine) harden() {
	m.AddFlags("--anonymous-auth=false")
	m.hardened = true
}

// terminate stops the server as the kubelet does.
func (m *machine) terminate(ctx context.Context) error {
	if err := m.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-m.Exited():
	case <-time.After(terminationGrace):
		m.Stop()
	case <-ctx.Done():
	}
	return ctx.Err()
}

// awaitListening returns as soon as the server's port is open, which is seconds before it answers.
func (m *machine) awaitListening(ctx context.Context) error {
	return await(ctx, m.name+" to listen", pollInterval, func() bool {
		conn, err := m.host.DialContext(ctx, "tcp", m.Address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// anonymousReadyz returns the status that a monitor's probe would get, or 0 for no answer.
func (m *machine) anonymousReadyz(ctx context.Context) int { return readinessProbe.send(ctx, m) }

// keepWriting changes the ConfigMap each second, so that a silent watch is a broken one.
// Every machine does so through its own server, and so no single fault stops the changes.
func (m *machine) keepWriting(ctx context.Context, client kubernetes.Interface) {
	for wait.Sleep(ctx, time.Second) == nil {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		patch := fmt.Appendf(nil, `{"data":{%q:"%d"}}`, m.name, time.Now().Unix())
		// It fails while this machine has a fault.
		_, _ = client.CoreV1().ConfigMaps(objectNamespace).Patch(limited, objectName, types.MergePatchType, patch, metav1.PatchOptions{})
		cancel()
	}
}

// cutOff has drop take the machine's packets away, until it reappears.
func (m *machine) cutOff(drop func(*machine) (undo func() error, err error)) error {
	undo, err := drop(m)
	if err == nil {
		m.passPackets = undo
	}
	return err
}

func (m *machine) reappear() error {
	undo := m.passPackets
	if undo == nil {
		return nil
	}
	m.passPackets = nil
	return undo()
}

// destroy ends the machine as Nova does, with no word to its clients. The packets go
// first, or the kernel would reset every connection and so move the clients at once.
func (m *machine) destroy(n network) error {
	if err := m.cutOff(n.vanish); err != nil {
		return err
	}
	m.powerOff()
	return nil
}

func (m *machine) powerOff() {
	if m.stopNeighbours != nil {
		m.stopNeighbours()
	}
	m.Stop()
	m.link.cut()
}
