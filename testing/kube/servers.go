package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/lbhealth/lbhealth/testing/traffic"
)

// Etcd is a one-member etcd, with the keys that the API servers on it share.
type Etcd struct {
	*Process
	// URLs has one client URL for each host given to StartEtcd.
	URLs []string

	dir   string
	ca    *authority
	token string
}

// StartEtcd keeps its data, keys and logs in dir, which must exist. It listens on
// a free port of each host, by default 127.0.0.1. With a host for each API
// server, one of them can be cut off alone.
func StartEtcd(ctx context.Context, dir string, hosts ...string) (*Etcd, error) {
	if len(hosts) == 0 {
		hosts = []string{"127.0.0.1"}
	}
	e := &Etcd{dir: dir, token: rand.Text()}
	if err := e.writeKeys(); err != nil {
		return nil, err
	}
	for _, host := range hosts {
		address, err := FreeAddress(host)
		if err != nil {
			return nil, err
		}
		e.URLs = append(e.URLs, "http://"+address)
	}
	peer, err := FreeAddress("127.0.0.1")
	if err != nil {
		return nil, err
	}
	clients := strings.Join(e.URLs, ",")
	e.Process = &Process{
		program: "etcd", LogFile: e.path("etcd.log"),
		readyURL: e.URLs[0] + "/health", client: &http.Client{Transport: &http.Transport{}},
		args: []string{
			"--data-dir=" + e.path("etcd"), "--unsafe-no-fsync",
			"--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
			"--listen-peer-urls=http://" + peer, "--initial-advertise-peer-urls=http://" + peer, "--initial-cluster=default=http://" + peer,
		},
	}
	if err := e.Start(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Etcd) path(name string) string { return filepath.Join(e.dir, name) }

func (e *Etcd) writeKeys() (err error) {
	if e.ca, err = newAuthority(); err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		e.ca.issue(e.path("tls"), nil, nil),
		os.WriteFile(e.path("sa.key"), signingKey, 0o600),
		os.WriteFile(e.path("tokens.csv"), []byte(e.token+",admin,admin,system:masters\n"), 0o600),
	)
}

// APIServerOptions are all optional.
type APIServerOptions struct {
	// Address is the host:port to listen on; by default a free port of 127.0.0.1.
	Address string
	// EtcdURL is by default the first of Etcd.URLs.
	EtcdURL string
	// NodeName gives the server a certificate of its own, with this name and its
	// address, as kubeadm does. Servers without one share a certificate.
	NodeName string
	// Via makes the connections to a server that is not on loopback, such as one on a host of the lab.
	Via traffic.Dialer
	// Flags come last, so they win over single-valued defaults.
	Flags []string
}

// APIServer is a kube-apiserver with RBAC and, as by default, anonymous /readyz.
type APIServer struct {
	*Process
	// Address is its host:port.
	Address string
	etcd    *Etcd
	via     traffic.Dialer
}

// NewAPIServer prepares an API server on this etcd. Start or Launch runs it.
func (e *Etcd) NewAPIServer(o APIServerOptions) (*APIServer, error) {
	if o.Address == "" {
		var err error
		if o.Address, err = FreeAddress("127.0.0.1"); err != nil {
			return nil, err
		}
	}
	host, port, err := net.SplitHostPort(o.Address)
	if err != nil {
		return nil, err
	}
	keyPair := e.path("tls")
	if o.NodeName != "" {
		keyPair = e.path("tls-" + o.NodeName)
		if err := e.ca.issueForNode(keyPair, o.NodeName, net.ParseIP(host)); err != nil {
			return nil, err
		}
	}
	s := &APIServer{Address: o.Address, etcd: e, via: o.Via}
	client, err := rest.HTTPClientFor(s.Config())
	if err != nil {
		return nil, err
	}
	s.Process = &Process{
		program: "kube-apiserver", LogFile: e.path("kube-apiserver-" + host + "-" + port + ".log"),
		readyURL: "https://" + o.Address + "/readyz", client: client,
		args: append([]string{
			"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
			// The reconciler refuses loopback addresses.
			"--endpoint-reconciler-type=none",
			"--etcd-servers=" + cmp.Or(o.EtcdURL, e.URLs[0]),
			"--service-cluster-ip-range=10.96.0.0/16",
			"--tls-cert-file=" + keyPair + ".crt", "--tls-private-key-file=" + keyPair + ".key",
			"--token-auth-file=" + e.path("tokens.csv"), "--authorization-mode=RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + e.path("sa.key"), "--service-account-signing-key-file=" + e.path("sa.key"),
		}, o.Flags...),
	}
	return s, nil
}

// Config returns a new configuration for an administrator, with no client-side
// rate limit. It is valid for every API server on the same etcd, so Host may be
// changed to a load balancer in front of them.
func (s *APIServer) Config() *rest.Config {
	config := &rest.Config{
		Host:            "https://" + s.Address,
		BearerToken:     s.etcd.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.etcd.ca.bundle(), ServerName: serverName},
		QPS:             -1,
	}
	if s.via != nil {
		config.Dial = s.via.DialContext
	}
	return config
}
