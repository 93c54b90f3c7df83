// Package kubeadm runs real kubeadm clusters on machines that are made of namespaces. README.md says what is real.
package kubeadm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// These are among the versions that the script installs.
const (
	Version        = "v1.34.3"
	EarlierVersion = "v1.34.0"
	Etcd35         = "3.5.21"
	Etcd36         = "3.6.5"
)

// Image is what a machine boots from.
type Image struct {
	Kubernetes string
	// Etcd is empty for a worker, which also lacks the images of the control plane.
	Etcd string
	// More are the paths of other archives of images.
	More []string
}

// Machine is a stand-in for a VM, with a root, a containerd and a kubelet of its own.
type Machine struct {
	lab.Host
	Name  string
	Image Image

	script, disk string
	process      *exec.Cmd
}

// Boot starts a new machine on a host that has a default route, and returns once it has its images.
func Boot(ctx context.Context, name string, host lab.Host, image Image) (*Machine, error) {
	dir := os.Getenv("LBHEALTH_MACHINES")
	if dir == "" {
		return nil, errors.New("LBHEALTH_MACHINES is not set: run this under testing/kubeadm/kubeadm-lab with")
	}
	root, err := binary.Root()
	if err != nil {
		return nil, err
	}
	m := &Machine{Host: host, Name: name, Image: image, script: filepath.Join(root, "testing", "kubeadm", "kubeadm-lab"), disk: filepath.Join(dir, name)}
	if err := m.PowerOn(ctx); err != nil {
		return nil, err
	}
	if err := m.importImages(ctx, filepath.Join(dir, "tools")); err != nil {
		return nil, errors.Join(err, m.Destroy())
	}
	return m, nil
}

func (m *Machine) importImages(ctx context.Context, tools string) error {
	archives := append([]string{filepath.Join(tools, "images", "pause.tar")}, m.Image.More...)
	if m.IsControlPlane() {
		servers, _ := filepath.Glob(filepath.Join(tools, m.Image.Kubernetes, "images", "*.tar")) // a bad pattern matches nothing
		archives = append(append(archives, servers...), filepath.Join(tools, "images", "etcd-"+m.Image.Etcd+".tar"))
	}
	for _, path := range archives {
		archive, err := os.ReadFile(path)
		if err == nil {
			_, err = m.Feed(ctx, archive, "ctr", "--namespace=k8s.io", "images", "import", "-")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsControlPlane reports whether the machine has the control plane's images.
func (m *Machine) IsControlPlane() bool { return m.Image.Etcd != "" }

// Server returns the HOST:PORT of its API server.
func (m *Machine) Server() string { return net.JoinHostPort(m.IP, "6443") }

// PowerOn starts the machine from its disk. It runs until PowerOff, or the end of ctx.
func (m *Machine) PowerOn(ctx context.Context) error {
	m.process = exec.CommandContext(ctx, m.script, "boot", m.Name, m.Image.Kubernetes, m.Namespace())
	m.process.Stderr = os.Stderr
	if err := errors.Join(m.Configure("link set eth0 arp on", "neighbour flush all"), m.Nft("flush ruleset"), m.process.Start()); err != nil {
		return err
	}
	return cloudapi.Poll(ctx, "containerd on "+m.Name, func() (bool, error) {
		_, err := m.Run(ctx, "test", "-S", "/run/containerd/containerd.sock")
		return err == nil, nil
	})
}

// PowerOff ends the machine as Nova does. Its packets vanish first, or the kernel would reset its connections and hide the fault.
func (m *Machine) PowerOff() error {
	if m.process == nil {
		return nil
	}
	_, err := m.Isolate("0.0.0.0/0")
	if err := errors.Join(err, m.Configure("link set eth0 arp off"), os.Remove(m.disk+".pid"), m.process.Process.Kill()); err != nil {
		return err
	}
	_ = m.process.Wait() // it was killed
	m.process = nil
	return nil
}

// Destroy powers the machine off, and frees its disk of all but the logs.
func (m *Machine) Destroy() error {
	if err := m.PowerOff(); err != nil {
		return err
	}
	_ = os.RemoveAll(filepath.Join(m.disk, "var", "lib", "containerd")) // what a dying process still writes goes at the lab's end
	return nil
}

// Run runs a command on the machine, and returns its output.
func (m *Machine) Run(ctx context.Context, command ...string) (string, error) {
	return m.Feed(ctx, nil, command...)
}

// Feed is Run with something on the standard input.
func (m *Machine) Feed(ctx context.Context, input []byte, command ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, m.script, append([]string{"on", m.Name}, command...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("on %s, %s: %w: %s", m.Name, strings.Join(command, " "), err, complaints.Bytes())
	}
	return strings.TrimSpace(string(out)), err
}

// WriteFile makes the file's directories too.
func (m *Machine) WriteFile(ctx context.Context, path, content string) error {
	_, err := m.Feed(ctx, []byte(content), "install", "-D", "--mode=0644", "/dev/stdin", path)
	return err
}

// PID returns the id, on the machine, of the one process that runs this program.
func (m *Machine) PID(ctx context.Context, program string) (string, error) {
	const longestName = 15 // the kernel keeps no more
	return m.Run(ctx, "pgrep", "--newest", "--exact", program[:min(len(program), longestName)])
}

// Signal sends a signal such as STOP to the program.
func (m *Machine) Signal(ctx context.Context, program, signal string) error {
	pid, err := m.PID(ctx, program)
	if err == nil {
		_, err = m.Run(ctx, "kill", "-"+signal, pid)
	}
	return err
}
