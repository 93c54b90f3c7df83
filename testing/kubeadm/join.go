package kubeadm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// This file is a stand-in for Cluster API's bootstrap provider. Only the lab's own network can use the token.
const token = "labtok.0123456789abcdef"

// kube-proxy would resize the host's conntrack table, and there is no pod network for CoreDNS.
const initConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {imagePullPolicy: Never}
bootstrapTokens: [{token: ` + token + `}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controlPlaneEndpoint: %s
kubernetesVersion: %s
etcd: {local: {imageTag: %s-0}}
imageRepository: localhost
encryptionAlgorithm: ECDSA-P256
dns: {disabled: true}
proxy: {disabled: true}
`

const joinConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration: {imagePullPolicy: Never}
discovery: {bootstrapToken: {apiServerEndpoint: '%s', token: ` + token + `, unsafeSkipCAVerification: true}}
`

// Init makes the machine the first of a cluster whose endpoint is HOST:PORT.
func (m *Machine) Init(ctx context.Context, endpoint string) error {
	return m.kubeadm(ctx, "init", fmt.Sprintf(initConfig, endpoint, m.Image.Kubernetes, m.Image.Etcd))
}

// Join adds the machine to the cluster of a control-plane machine, which may have been destroyed.
func (m *Machine) Join(ctx context.Context, endpoint string, first *Machine) error {
	config := fmt.Sprintf(joinConfig, endpoint)
	if !m.IsControlPlane() {
		return m.kubeadm(ctx, "join", config)
	}
	for _, name := range []string{"ca.crt", "ca.key", "sa.pub", "sa.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key"} {
		content, err := os.ReadFile(first.pki(name))
		if err == nil {
			err = m.WriteFile(ctx, "/etc/kubernetes/pki/"+name, string(content))
		}
		if err != nil {
			return err
		}
	}
	return m.kubeadm(ctx, "join", config+"controlPlane: {}\n")
}

func (m *Machine) kubeadm(ctx context.Context, verb, config string) error {
	if err := m.WriteFile(ctx, "/etc/kubeadm.yaml", config); err != nil {
		return err
	}
	_, err := m.Run(ctx, "kubeadm", verb, "--config=/etc/kubeadm.yaml")
	return err
}

func (m *Machine) pki(name string) string {
	return filepath.Join(m.disk, "etc", "kubernetes", "pki", name)
}

// Config is an administrator's, for this machine's own API server.
func (m *Machine) Config() (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("https://"+m.Server(), filepath.Join(m.disk, "etc", "kubernetes", "admin.conf"))
	if err == nil {
		config.QPS = -1
	}
	return config, err
}
