//go:build e2e

package controller_test

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/lbhealth/lbhealth/testing/kube"
)

// A front is a stand-in for a TCP proxy between lbhealth and the load balancer. The test's clients do not use it.
type front struct {
	target string
	// refusing has it read the start of each new connection and close it, as a proxy does that has no route for a name.
	refusing atomic.Bool
	refused  atomic.Int64
	// open holds the connections that it is passing on.
	open sync.Map
}

// putBehindProxy makes a proxy the cluster's endpoint. The load balancer keeps its own address.
func (w *workload) putBehindProxy() *front {
	w.t.Helper()
	const host = "127.0.0.2"
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(w.site.ports[0])))
	must(w.t, err)
	f := &front{target: w.site.address()}
	w.t.Cleanup(func() {
		listener.Close()
		f.resetAll()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go f.serve(w.t.Context(), conn.(*net.TCPConn))
		}
	}()
	must(w.t, w.Set(w.t.Context(), kube.OpenStackCluster, host, "spec", "controlPlaneEndpoint", "host"))
	return f
}

func (f *front) serve(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	f.open.Store(client, nil)
	defer f.open.Delete(client)
	if f.refusing.Load() {
		_, _ = client.Read(make([]byte, 16<<10)) // it closes whatever comes
		f.refused.Add(1)
		return
	}
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", f.target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // the end of either direction ends both
	}()
	_, _ = io.Copy(client, server)
}

// resetAll ends every open connection with a TCP reset.
func (f *front) resetAll() {
	f.open.Range(func(key, _ any) bool {
		conn := key.(*net.TCPConn)
		_ = conn.SetLinger(0) // it may have just ended
		conn.Close()
		return true
	})
}
