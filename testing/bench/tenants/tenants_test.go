//go:build e2e

// Package tenants_test measures the memory of the real binary beside tenants whose Secrets and servers cost much.
// It runs against a real kube-apiserver and the simulated cloud, all on loopback.
package tenants_test

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/heavycert"
	"github.com/lbhealth/lbhealth/testing/kube"
)

var otherBinary = flag.String("binary", "", "measure this `file` in place of the checkout's lbhealth")

const (
	// memoryCap is the chart's limit.
	memoryCap = 1 << 30
	runFor    = 30 * time.Second
)

// BenchmarkTenants fails if lbhealth dies under the cap, or if an ordinary cluster beside the tenant's is not served.
func BenchmarkTenants(b *testing.B) {
	for _, c := range []struct {
		name     string
		clusters int
		// prepare returns what the tenant's i-th cluster is like.
		prepare func(w *world) func(i int) cluster
		// mustWork is set where the tenant does nothing wrong.
		mustWork bool
	}{
		{"ordinary", 200, servers(0, false), true},
		{"huge-server-certificates", 12, servers(250_000, false), false},
		{"held-heavy-certificates", 200, servers(15_000, false), false},
		{"held-certificates-below-a-turn", 200, servers(7000, false), false},
		{"stalled-heavy-certificates", 200, servers(15_000, true), false},
		{"huge-ca", 24, hugeCA, false},
		{"heavy-cas-in-50-namespaces", 200, heavyCAs, false},
		{"huge-keystone-certificates", 100, keystones(250_000), false},
		{"heavy-keystone-certificates", 200, keystones(28_000), false},
		{"dense-keystone-replies", 48, denseKeystone(280_000), false},
		{"dense-keystone-replies-within-the-limit", 200, denseKeystone(16_000), false},
		{"public-roots", 180, publicRoots(false), true},
		{"public-roots-and-own-cas", 180, publicRoots(true), true},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b)
			w.add("neighbour", cluster{namespace: "neighbour"})
			describe := c.prepare(w)
			for i := range c.clusters {
				w.add(fmt.Sprint("c", i), describe(i))
			}
			for b.Loop() {
				metrics := w.run()
				refused := metrics.Sum("lbhealth_cluster_state", fmt.Sprintf("reason=%q", lb.BadCredentials))
				working := metrics.Sum("lbhealth_cluster_state", `namespace="tenant"`, fmt.Sprintf("state=%q", lb.Observing))
				b.ReportMetric(refused, "refused")
				b.ReportMetric(metrics.Sum("lbhealth_watched_members"), "watched")
				if c.mustWork && int(working) != c.clusters {
					b.Errorf("%v of %d clusters work, and %v are refused", working, c.clusters, refused)
				}
				asked := metrics.Sum("lbhealth_endpoint_requests_total", `namespace="neighbour"`)
				served := metrics.Sum("lbhealth_endpoint_requests_total", `namespace="neighbour"`, `result="served"`)
				if watched := metrics.Sum("lbhealth_watched_members", `namespace="neighbour"`); asked == 0 || served != asked || int(watched) != members {
					b.Errorf("the neighbour had %v of %v requests served, and %v members watched", served, asked, watched)
				}
			}
		})
	}
}

func servers(size int, stall bool) func(*world) func(int) cluster {
	return func(*world) func(int) cluster {
		return func(int) cluster { return cluster{certificateSize: size, stall: stall} }
	}
}

// hugeCA has one Secret, and a login for each cluster by way of the region.
func hugeCA(w *world) func(int) cluster {
	ca, url := heavycert.PEM(heavycert.New(w.b, 700_000)), w.serveCloud(w.cloud, heavycert.New(w.b, 0))
	return func(i int) cluster {
		return cluster{secret: "shared", region: fmt.Sprint("region-", i), cloudURL: url, ca: ca}
	}
}

func heavyCAs(w *world) func(int) cluster {
	url := w.serveCloud(w.cloud, heavycert.New(w.b, 0))
	return func(i int) cluster {
		c := cluster{namespace: fmt.Sprint("tenant-", i%50), cloudURL: url}
		for range 3 {
			c.ca = append(c.ca, heavycert.PEM(heavycert.New(w.b, 16_000))...)
		}
		return c
	}
}

func keystones(size int) func(*world) func(int) cluster {
	return func(w *world) func(int) cluster {
		return func(int) cluster {
			return cluster{cloudURL: w.serveCloud(w.cloud, heavycert.New(w.b, size)), insecure: true}
		}
	}
}

// denseKeystone pads each token's reply with the objects that take the most memory when decoded.
func denseKeystone(objects int) func(*world) func(int) cluster {
	return func(w *world) func(int) cluster {
		padding := []byte(`{"padding":[` + strings.Repeat(`{"":0},`, objects) + `0],`)
		url := w.serveCloud(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/auth/tokens") {
				reply = padded{reply, padding}
			}
			w.cloud.ServeHTTP(reply, r)
		}), heavycert.New(w.b, 0))
		return func(int) cluster { return cluster{cloudURL: url, insecure: true} }
	}
}

type padded struct {
	http.ResponseWriter
	padding []byte
}

func (p padded) Write(body []byte) (int, error) {
	_, err := p.ResponseWriter.Write(bytes.Replace(body, []byte("{"), p.padding, 1))
	return len(body), err
}

// publicRoots gives each Secret the system's roots and the cloud's CA, as Magnum does, and perhaps one more of its own.
func publicRoots(ownCA bool) func(*world) func(int) cluster {
	return func(w *world) func(int) cluster {
		roots, err := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
		w.must(err)
		ofCloud := heavycert.New(w.b, 0)
		url := w.serveCloud(w.cloud, ofCloud)
		return func(int) cluster {
			c := cluster{cloudURL: url, ca: append(heavycert.PEM(ofCloud), roots...)}
			if ownCA {
				c.ca = append(c.ca, heavycert.PEM(heavycert.New(w.b, 0))...)
			}
			return c
		}
	}
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// run has lbhealth observe every cluster for a while, reports its peak resident memory, and returns its last metrics.
func (w *world) run() binary.Metrics {
	b, path := w.b, *otherBinary
	kubeconfig, err := w.m.AdminKubeconfig()
	w.must(err)
	address, err := kube.FreeAddress("127.0.0.1")
	w.must(err)
	config := filepath.Join(b.TempDir(), "config.yaml")
	w.must(os.WriteFile(config, []byte("defaults: {mode: observe}"), 0o600))
	if path == "" {
		path, err = binary.Path()
		w.must(err)
	}
	p, err := binary.Command{Path: "prlimit", Args: []string{
		fmt.Sprint("--data=", memoryCap), path, "run", "--kubeconfig", kubeconfig, "--config", config, "--cloud-qps=500",
		"--endpoint-probe-interval=2s", "--metrics-bind-address", address, "--health-probe-bind-address=0",
	}}.Start(b.Context())
	w.must(err)
	defer p.Kill()
	var peakKiB int
	for end := time.Now().Add(runFor); time.Now().Before(end); {
		select {
		case <-p.Done():
			cause := regexp.MustCompile(`(?m)^(fatal error|runtime|lbhealth|Error).*`).FindString(p.Logs())
			b.Fatalf("lbhealth died, last seen at %d MiB: %s", peakKiB>>10, cause)
		case <-time.After(100 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // the next turn sees if it has died
		if match := peakLine.FindSubmatch(status); match != nil {
			peakKiB, _ = strconv.Atoi(string(match[1]))
		}
	}
	b.ReportMetric(float64(peakKiB>>10), "peak-MiB")
	b.Logf("peak: %d MiB", peakKiB>>10) // a benchmark that fails shows no metric
	metrics, err := binary.Scrape(b.Context(), address)
	w.must(err)
	return metrics
}
