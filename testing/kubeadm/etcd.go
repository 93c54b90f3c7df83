package kubeadm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

type etcdStatus struct {
	Header struct {
		MemberID string `json:"member_id"`
	}
	Leader string
}

// etcd calls the JSON gateway of the machine's member.
func (m *Machine) etcd(ctx context.Context, path string, fields map[string]string, reply any) error {
	client, err := rest.HTTPClientFor(&rest.Config{Timeout: 10 * time.Second, TLSClientConfig: rest.TLSClientConfig{
		CAFile: m.pki("etcd/ca.crt"), CertFile: m.pki("etcd/healthcheck-client.crt"), KeyFile: m.pki("etcd/healthcheck-client.key"),
		NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return err
	}
	body, _ := json.Marshal(fields) // it has only strings
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+m.IP+":2379/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd on %s, %s: %s", m.Name, path, text)
	}
	return json.Unmarshal(text, reply)
}

func (m *Machine) etcdStatus(ctx context.Context) (status etcdStatus, err error) {
	err = m.etcd(ctx, "maintenance/status", map[string]string{}, &status)
	return status, err
}

// HandOverEtcd has another machine's member lead, if this one's does.
func (m *Machine) HandOverEtcd(ctx context.Context, to *Machine) error {
	own, err := m.etcdStatus(ctx)
	if err != nil || own.Leader != own.Header.MemberID {
		return err
	}
	other, err := to.etcdStatus(ctx)
	if err != nil {
		return err
	}
	return m.etcd(ctx, "maintenance/transfer-leadership", map[string]string{"targetID": other.Header.MemberID}, &struct{}{})
}

// LeaveEtcd has another machine's member remove this one's, as a KubeadmControlPlane does.
func (m *Machine) LeaveEtcd(ctx context.Context, through *Machine) error {
	if err := m.HandOverEtcd(ctx, through); err != nil {
		return err
	}
	own, err := m.etcdStatus(ctx)
	if err != nil {
		return err
	}
	return through.etcd(ctx, "cluster/member/remove", map[string]string{"ID": own.Header.MemberID}, &struct{}{})
}

// LeftEtcdAt returns when another machine's member applied the removal of this one's, or zero.
func (m *Machine) LeftEtcdAt(witness *Machine) time.Time {
	lines := witness.Log("etcd", `"removed-remote-peer-urls":["https://`+m.IP+`:2380"]`)
	if len(lines) == 0 {
		return time.Time{}
	}
	return lines[0].At
}
