package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lbhealth/lbhealth/testing/kube"
)

const (
	usualServers  = 3
	shutdownDelay = "15s"
	// Clients read this ConfigMap, which takes etcd, as this user. An administrator
	// would miss the 403s that a starting server gives everyone else.
	objectNamespace, objectName = "default", "bench"
	objectPath                  = "/api/v1/namespaces/" + objectNamespace + "/configmaps/" + objectName
	userName                    = "client"
)

// controlPlane is the workload cluster: API servers on one etcd.
type controlPlane struct {
	network network
	dir     string
	etcd    *kube.Etcd
	kms     *kmsPlugin
	token   string
	// machines are those in the pools, oldest first; made has all that ever were.
	machines, made []*machine
}

func (p *controlPlane) start(ctx context.Context) (err error) {
	if p.etcd, err = kube.StartEtcd(ctx, p.dir); err != nil {
		return err
	}
	if p.kms, err = startKMSPlugin(p.dir); err != nil {
		return err
	}
	p.token = rand.Text()
	if err := p.renewMachines(ctx, usualServers); err != nil {
		return err
	}
	return p.populate(ctx)
}

// renewMachines powers off every machine, and boots n new ones.
func (p *controlPlane) renewMachines(ctx context.Context, n int) error {
	for _, m := range p.machines {
		m.powerOff()
	}
	p.machines = nil
	for range n {
		m, err := p.addMachine(ctx)
		if err != nil {
			return err
		}
		if err := inTurn(m.boot, func() error { return m.WaitReady(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// addMachine prepares a server with an address and a certificate of its own, and does not start it.
func (p *controlPlane) addMachine(ctx context.Context) (*machine, error) {
	host, address, err := p.network.addHost(ctx, len(p.made))
	if err != nil {
		return nil, err
	}
	toEtcd, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return nil, err
	}
	m := &machine{name: fmt.Sprintf("machine-%02d", len(p.made)), host: host}
	m.link = &link{address: toEtcd, near: host, target: strings.TrimPrefix(p.etcd.URLs[0], "http://")}
	if err := m.link.connect(); err != nil {
		return nil, err
	}
	tokens := filepath.Join(p.dir, m.name+"-tokens.csv")
	m.APIServer, err = p.etcd.NewAPIServer(kube.APIServerOptions{
		Address: address, NodeName: m.name, EtcdURL: "http://" + m.link.address, Via: host,
		Flags: []string{"--shutdown-delay-duration=" + shutdownDelay, "--token-auth-file=" + tokens, "--encryption-provider-config=" + p.kms.configFile},
	})
	if err != nil {
		m.link.cut()
		return nil, err
	}
	p.machines, p.made = append(p.machines, m), append(p.made, m)
	users := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,%s,%[3]s\n", m.Config().BearerToken, p.token, userName)
	return m, os.WriteFile(tokens, users, 0o600)
}

func (p *controlPlane) populate(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(p.machines[0].Config())
	if err != nil {
		return err
	}
	meta, create := metav1.ObjectMeta{Name: objectName}, metav1.CreateOptions{}
	if _, err := client.CoreV1().ConfigMaps(objectNamespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, create); err != nil {
		return err
	}
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}},
	}}
	if _, err := client.RbacV1().Roles(objectNamespace).Create(ctx, role, create); err != nil {
		return err
	}
	_, err = client.RbacV1().RoleBindings(objectNamespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: objectName},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: userName}},
	}, create)
	return err
}

func (p *controlPlane) signalAll(signal os.Signal) error {
	for _, m := range p.machines {
		if err := m.Signal(signal); err != nil {
			return err
		}
	}
	return nil
}

func (p *controlPlane) anyHardened() bool {
	return slices.ContainsFunc(p.machines, func(m *machine) bool { return m.hardened })
}

func (p *controlPlane) stop() error {
	var errs []error
	for _, m := range p.made {
		m.powerOff()
		errs = append(errs, m.reappear())
	}
	if p.kms != nil {
		p.kms.stop()
	}
	if p.etcd != nil {
		p.etcd.Stop()
	}
	return errors.Join(errs...)
}
