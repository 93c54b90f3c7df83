package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/realcapo"
)

//go:embed cluster.yaml.tmpl
var clusterText string

// Its delimiters leave {{ }} to cloud-init.
var clusterTemplate = template.Must(template.New("cluster").Delims("<<", ">>").Parse(clusterText))

const upgrade = "upgrade"

var realScenarios = []scenario[*providers]{
	{name: upgrade, play: upgradeStock},
	{name: "patch", play: func(ctx context.Context, p *providers, _ func(outcome)) error { return p.patchHardened(ctx, false) }},
	{name: "patch-class", play: func(ctx context.Context, p *providers, _ func(outcome)) error { return p.patchHardened(ctx, true) }},
}

// providers are the real Cluster API and CAPO, with the stand-in for Nova.
type providers struct {
	*management
	nova    *nova
	results *results
}

func runReal(ctx context.Context, o options, r *results) (err error) {
	scenarios, err := choose(realScenarios, o.scenarios)
	if err != nil {
		return err
	}
	l, err := lab.Open(ctx)
	if err != nil {
		return err
	}
	p := &providers{nova: &nova{ctx: ctx, etcd: o.etcd, servers: map[string]*server{}}, results: r}
	if p.nova.network, err = l.Bridge(ctx); err != nil {
		return err
	}
	stopNova, err := realcapo.StartNova(ctx, l, p.nova.handler())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopNova()) }()
	if p.management, err = startManagement(ctx, kube.Generation{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	for _, provider := range append(realcapo.ClusterAPI(o.capi), realcapo.CAPO(o.capo)) {
		log.Print("starting ", provider.Name)
		dir := filepath.Join(logDir, provider.Name)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		manager, err := realcapo.Start(ctx, p.Management, provider, dir)
		if err != nil {
			return fmt.Errorf("%s: %w", provider.Name, err)
		}
		defer manager.Stop()
	}
	if err := errors.Join(p.SetSecret(ctx, "default", "cloud", l.CloudsYAML("")), p.startController(ctx, "")); err != nil {
		return err
	}
	for _, scenario := range scenarios {
		log.Print(scenario.name)
		if err := scenario.play(ctx, p, r.recorder(withAgent, scenario.name)); err != nil {
			return fmt.Errorf("%s: %w; the providers' logs are in %s", scenario.name, err, logDir)
		}
	}
	return nil
}

// kubectl acts on the management cluster.
func (p *providers) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Stdin = strings.NewReader(input)
	return p.output(cmd)
}

func (p *providers) output(cmd *exec.Cmd) (string, error) {
	cmd.Env = append(os.Environ(), "KUBECONFIG="+p.kubeconfig, "KUBECACHEDIR="+filepath.Dir(p.kubeconfig))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (p *providers) patch(ctx context.Context, kind, name, patch string) error {
	_, err := p.kubectl(ctx, "", "patch", kind, name, "--type=json", "--patch", patch)
	return err
}

// clusterSpec fills in cluster.yaml.tmpl.
type clusterSpec struct {
	Name, Version, Etcd string
	Planes, Workers     int
	// A Hardened cluster refuses anonymous requests and has OIDC. Its control plane is paused, so that no machine boots before a patch.
	Hardened, Class bool
}

func (clusterSpec) Images() map[string]string { return imageIDs }
func (clusterSpec) Flavors() []string         { return []string{planeFlavor, workerFlavor} }

// create returns once CAPO has made the cluster's load balancer.
func (p *providers) create(ctx context.Context, spec clusterSpec) (*cluster, error) {
	c := &cluster{}
	p.nova.mu.Lock()
	p.nova.cluster, spec.Etcd = c, p.nova.etcd
	p.nova.mu.Unlock()
	var manifest strings.Builder
	if err := clusterTemplate.Execute(&manifest, spec); err != nil {
		return nil, err
	}
	if _, err := p.kubectl(ctx, manifest.String(), "create", "--filename=-"); err != nil {
		return nil, err
	}
	return c, await(ctx, "the load balancer", func() error {
		vip, err := p.kubectl(ctx, "", "get", "cluster", spec.Name, "--output=jsonpath={.spec.controlPlaneEndpoint.host}")
		if net.ParseIP(vip) == nil {
			return errors.Join(errors.New("the Cluster has no endpoint"), err)
		}
		c.endpoint = net.JoinHostPort(vip, "6443")
		return p.nova.network.Serve(vip)
	})
}

// abandon is quicker than deleting the cluster, and leaves the cores to the next.
func (p *providers) abandon(ctx context.Context, name string, c *cluster) error {
	return errors.Join(p.patch(ctx, "cluster", name, `[{"op": "add", "path": "/spec/paused", "value": true}]`), c.close())
}

func awaitMachines(ctx context.Context, c *cluster, planes, workers int) error {
	err := await(ctx, "the machines", func() error {
		if len(c.planes()) != planes || len(c.workers()) != workers {
			return fmt.Errorf("the control plane has %d, and there are %d workers", len(c.planes()), len(c.workers()))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.awaitWell(ctx)
}

func (p *providers) doctor(ctx context.Context, name string, args ...string) (binary.Result, error) {
	return binary.Command{Path: program, Args: append([]string{"doctor", name, "--kubeconfig", p.kubeconfig}, args...)}.Run(ctx)
}

// applyDoctorsPatch does as docs/upgrades.md says.
func (p *providers) applyDoctorsPatch(ctx context.Context, name string) error {
	result, err := p.doctor(ctx, name, "--patch", "--agent-image", agentImage)
	if err != nil || result.Code != 0 {
		return errors.Join(fmt.Errorf("doctor --patch: %s", result), err)
	}
	script := filepath.Join(logDir, name+"-patch.sh")
	if err := os.WriteFile(script, []byte(result.Stdout), 0o600); err != nil {
		return err
	}
	_, err = p.output(exec.CommandContext(ctx, "sh", script))
	return err
}

// expect records what a command on a machine prints, or its error.
func (p *providers) expect(ctx context.Context, what, want string, m *kubeadm.Machine, script string) {
	got, err := m.Run(ctx, "sh", "-c", script)
	if err != nil {
		got = err.Error()
	}
	p.results.Checks = append(p.results.Checks, check{What: what, Got: strings.Join(strings.Fields(got), " "), Want: want})
}
