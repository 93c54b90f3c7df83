//go:build e2e

package controller_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

// A controller is one `lbhealth run`.
type controller struct {
	*binary.Process
	t               *testing.T
	metrics, probes string
}

// newController has its addresses, and no process yet.
func (w *workload) newController() *controller {
	w.t.Helper()
	c := &controller{t: w.t}
	for _, address := range []*string{&c.metrics, &c.probes} {
		var err error
		*address, err = kube.FreeAddress("127.0.0.1")
		must(w.t, err)
	}
	return c
}

// run starts a controller for the workload's namespace.
func (w *workload) run(flags ...string) *controller {
	w.t.Helper()
	c := w.newController()
	c.Process = binary.Command{Args: slices.Concat([]string{
		"run", "--kubeconfig", serviceAccountKubeconfig(w.t, w.m), "--namespace", w.Namespace, "--log-format=text",
		"--metrics-bind-address", c.metrics, "--health-probe-bind-address", c.probes,
	}, flags)}.MustStart(w.t)
	c.awaitProbe("/healthz")
	return c
}

func (c *controller) expectRunning() {
	c.t.Helper()
	select {
	case <-c.Done():
		c.t.Fatal("lbhealth has exited")
	default:
	}
}

func (c *controller) awaitProbe(path string) {
	c.t.Helper()
	eventually(c.t, path, func() (any, bool) {
		c.expectRunning()
		response, err := http.Get("http://" + c.probes + path)
		if err != nil {
			return err, false
		}
		defer response.Body.Close()
		return response.Status, response.StatusCode == http.StatusOK
	})
}

// await waits for a series with these labels to be above zero.
func (c *controller) await(name string, labels ...string) {
	c.t.Helper()
	eventually(c.t, name+"{"+strings.Join(labels, ",")+"}", func() (any, bool) {
		c.expectRunning()
		scraped, err := binary.Scrape(c.t.Context(), c.metrics)
		if err != nil {
			return err, false
		}
		return seriesOf(scraped, name), scraped.Sum(name, labels...) > 0
	})
}

func (c *controller) awaitState(w *workload, state lb.State, reason lb.Reason) {
	c.t.Helper()
	c.await("lbhealth_cluster_state", label("cluster", w.Name), label("state", state), label("reason", reason))
}

// clusters counts those whose state has these labels.
func (c *controller) clusters(labels ...string) float64 {
	c.t.Helper()
	scraped, err := binary.Scrape(c.t.Context(), c.metrics)
	must(c.t, err)
	return scraped.Sum("lbhealth_cluster_state", labels...)
}

func label[T ~string](name string, value T) string { return name + "=" + strconv.Quote(string(value)) }

func seriesOf(scraped binary.Metrics, name string) (series []string) {
	for line := range strings.Lines(string(scraped)) {
		if strings.HasPrefix(line, name) {
			series = append(series, line)
		}
	}
	return series
}
