package main

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"time"
)

// kubeletProbe is a stand-in for one of the kubelet's probes. It sends the same requests, and never
// acts on the answers. They matter because kube-apiserver limits the rate of its etcd check: while
// somebody else is asking, a monitor gets the last error at once, and so ejects sooner.
type kubeletProbe struct {
	path            string
	period, timeout time.Duration
}

// kubeadm's probes. Its startup probe sends what the liveness probe does.
var (
	readinessProbe = kubeletProbe{"/readyz", time.Second, 15 * time.Second}
	livenessProbe  = kubeletProbe{"/livez", 10 * time.Second, 15 * time.Second}
)

// run sends one request at a time, until ctx ends.
func (p kubeletProbe) run(ctx context.Context, m *machine) {
	ticker := time.NewTicker(p.period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.send(ctx, m)
		}
	}
}

// send makes an anonymous request on a new connection. It returns the status, or 0 for no answer.
func (p kubeletProbe) send(ctx context.Context, m *machine) int {
	client := &http.Client{
		Timeout:   p.timeout,
		Transport: &http.Transport{DialContext: m.host.DialContext, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.Address+p.path, nil)
	if err != nil {
		panic(err) // the server listens on this address, so it is well formed
	}
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}
