package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Management is a management cluster: one etcd, one API server, and the CRDs.
// Its clients act as an administrator.
type Management struct {
	Server  *APIServer
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Generation is the one whose CRDs are installed.
	Generation Generation

	etcd *Etcd
	dir  string
}

// Start runs a management cluster in a temporary directory. The zero
// Generation installs no CRDs. flags are added to the API server's.
func Start(ctx context.Context, g Generation, flags ...string) (*Management, error) {
	dir, err := os.MkdirTemp("", "lbhealth-kube-")
	if err != nil {
		return nil, err
	}
	m := &Management{dir: dir}
	if err = m.start(ctx, flags); err == nil && g != (Generation{}) {
		err = m.Install(ctx, g)
	}
	if err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (m *Management) start(ctx context.Context, flags []string) (err error) {
	if m.etcd, err = StartEtcd(ctx, m.dir); err != nil {
		return err
	}
	if m.Server, err = m.etcd.NewAPIServer(APIServerOptions{Flags: flags}); err != nil {
		return err
	}
	if m.Client, err = kubernetes.NewForConfig(m.Server.Config()); err != nil {
		return err
	}
	if m.Dynamic, err = dynamic.NewForConfig(m.Server.Config()); err != nil {
		return err
	}
	return m.Server.Start(ctx)
}

// Stop kills both servers and removes their files.
func (m *Management) Stop() {
	if m.Server != nil {
		m.Server.Stop()
	}
	if m.etcd != nil {
		m.etcd.Stop()
	}
	_ = os.RemoveAll(m.dir) // a leftover temporary directory fails nothing
}

// Apply applies every object of a YAML or JSON manifest, in order, server-side
// and by force. An unknown field is an error. Namespaced objects must name their namespace.
func (m *Management) Apply(ctx context.Context, manifest []byte) error {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		u := &unstructured.Unstructured{}
		switch err := decoder.Decode(&u.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read manifest: %w", err)
		case u.Object == nil:
			continue
		}
		resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
		_, err := m.Dynamic.Resource(resource).Namespace(u.GetNamespace()).
			Apply(ctx, u.GetName(), u, metav1.ApplyOptions{FieldManager: "manifest", Force: true})
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", u.GetKind(), u.GetName(), err)
		}
	}
}

// ensureNamespace creates the namespace unless it exists.
func (m *Management) ensureNamespace(ctx context.Context, name string) error {
	_, err := m.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// AdminKubeconfig writes an administrator's kubeconfig and returns its path.
func (m *Management) AdminKubeconfig() (string, error) {
	return m.writeKubeconfig(m.etcd.token, metav1.NamespaceDefault)
}

// Kubeconfig writes a kubeconfig with the rights of an existing ServiceAccount,
// whose namespace is the context's, and returns its path.
func (m *Management) Kubeconfig(ctx context.Context, namespace, serviceAccount string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	issued, err := m.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, serviceAccount, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for ServiceAccount %s/%s: %w", namespace, serviceAccount, err)
	}
	return m.writeKubeconfig(issued.Status.Token, namespace)
}

func (m *Management) writeKubeconfig(token, namespace string) (string, error) {
	const name = "management"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://" + m.Server.Address, CertificateAuthorityData: m.etcd.ca.bundle(), TLSServerName: serverName},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(m.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}
