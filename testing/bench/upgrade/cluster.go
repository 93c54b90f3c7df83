package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
)

const (
	planeSize, workerCount = 3, 4
	requestTimeout         = 5 * time.Second
)

// cluster is the workload cluster, whoever makes its machines.
type cluster struct {
	// endpoint is the load balancer's HOST:PORT, and token may read the ticker there.
	endpoint, token string

	mu sync.Mutex
	// machines are oldest first. everyMachine has the destroyed ones too.
	machines, everyMachine []*kubeadm.Machine
}

func (c *cluster) add(m *kubeadm.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines, c.everyMachine = append(c.machines, m), append(c.everyMachine, m)
}

func (c *cluster) destroy(m *kubeadm.Machine) error {
	c.mu.Lock()
	c.machines = slices.DeleteFunc(c.machines, func(other *kubeadm.Machine) bool { return other == m })
	c.mu.Unlock()
	return m.Destroy()
}

func (c *cluster) close() error { return onEach(slices.Concat(c.planes(), c.workers()), c.destroy) }

func (c *cluster) planes() []*kubeadm.Machine  { return c.withRole(true) }
func (c *cluster) workers() []*kubeadm.Machine { return c.withRole(false) }

func (c *cluster) withRole(controlPlane bool) []*kubeadm.Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *kubeadm.Machine) bool { return m.IsControlPlane() != controlPlane })
}

func (c *cluster) pastAndPresent() []*kubeadm.Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.everyMachine)
}

// direct returns a client of the machine's own API server.
func direct(m *kubeadm.Machine) (kubernetes.Interface, error) {
	config, err := m.Config()
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	return kubernetes.NewForConfig(config)
}

// kubectl runs it on a control-plane machine, against that machine's API server.
func kubectl(ctx context.Context, m *kubeadm.Machine, input string, args ...string) (string, error) {
	return m.Feed(ctx, []byte(input), append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--server=https://" + m.Server()}, args...)...)
}

func awaitServer(ctx context.Context, m *kubeadm.Machine) error {
	return await(ctx, "the API server of "+m.Name, func() error {
		client, err := direct(m)
		if err != nil {
			return err
		}
		return client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// awaitWell waits until every API server and every node is ready.
func (c *cluster) awaitWell(ctx context.Context) error {
	planes := c.planes()
	if err := onEach(planes, func(m *kubeadm.Machine) error { return awaitServer(ctx, m) }); err != nil {
		return err
	}
	client, err := direct(planes[0])
	if err != nil {
		return err
	}
	return onEach(slices.Concat(planes, c.workers()), func(m *kubeadm.Machine) error {
		return await(ctx, "node "+m.Name, func() error {
			node, err := client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
			if err == nil && readyCondition(node).Status != corev1.ConditionTrue {
				return errors.New("it is not ready")
			}
			return err
		})
	})
}

// ticker names a ConfigMap that keeps changing, and the account that reads it.
const ticker = "ticker"

const tickerObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: ticker}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ticker}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ticker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: ticker, namespace: default}]`

// admitClients makes what the benchmark's own clients need.
func (c *cluster) admitClients(ctx context.Context) error {
	m := c.planes()[0]
	if _, err := kubectl(ctx, m, "---"+tickerObjects, "apply", "--filename=-"); err != nil {
		return err
	}
	client, err := direct(m)
	if err != nil {
		return err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	issued, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).CreateToken(ctx, ticker, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("get a token for the clients: %w", err)
	}
	c.token = issued.Status.Token
	return nil
}
