package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// controller is the real `lbhealth run`, seen through its metrics.
type controller struct {
	command                    binary.Command
	kubeconfig, metricsAddress string
	host                       lab.Host
	// logFile collects the logs of every process.
	logFile string
	process *binary.Process
	// scraping has the contenders take turns, as the controller refuses more than three scrapes at once.
	scraping sync.Mutex
}

// newController leaves every setting at its default. The config file holds only the contenders' profiles.
func newController(program, kubeconfig, config, logFile string) (*controller, error) {
	address, err := kube.FreeAddress("127.0.0.1")
	if err != nil {
		return nil, err
	}
	if program == "" { // the controller's host could not fetch a module
		if program, err = binary.Path(); err != nil {
			return nil, err
		}
	}
	args := []string{"run", "--kubeconfig", kubeconfig, "--config", config, "--metrics-bind-address", address, "--health-probe-bind-address", "0"}
	return &controller{command: binary.Command{Path: program, Args: args}, kubeconfig: kubeconfig, metricsAddress: address, logFile: logFile}, writeFile(logFile, nil)
}

func (c *controller) start(ctx context.Context) error {
	return c.host.Inside(func() (err error) {
		c.process, err = c.command.Start(ctx)
		return err
	})
}

// restore runs `lbhealth restore` on a cluster, from where the controller runs.
func (c *controller) restore(ctx context.Context, cluster string) error {
	command := binary.Command{Path: c.command.Path, Args: []string{"restore", "--kubeconfig", c.kubeconfig, "-n", clusterNamespace, cluster}}
	return c.host.Inside(func() error {
		result, err := command.Run(ctx)
		if err == nil && result.Code != 0 {
			return fmt.Errorf("lbhealth restore: %s", result)
		}
		return err
	})
}

func (c *controller) running() bool { return c.process != nil }

func (c *controller) stop() error {
	if !c.running() {
		return nil
	}
	logs := c.process.Stop().Stderr
	c.process = nil
	file, err := os.OpenFile(c.logFile, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(logs)
	return errors.Join(err, file.Close())
}

// reading is what the metrics say of one cluster.
type reading struct {
	// atRest means that no change to the monitor is under way.
	atRest  bool
	watched int
	// setAside counts the attempts of this process, whether or not they succeeded.
	setAside int
	// badMembers counts those whose time in rotation has been measured, and inRotation adds up their seconds.
	badMembers int
	inRotation float64
}

// lastingFallbacks are the reasons for staying on TCP that do not pass within a trial.
var lastingFallbacks = []lb.Reason{lb.TrialFailed, lb.FailedOpen, lb.NoScouts, lb.TooFewMembers, lb.AnonymousDenied}

func (c *controller) read(ctx context.Context, cluster string) (reading, error) {
	c.scraping.Lock()
	defer c.scraping.Unlock()
	metrics, err := binary.Scrape(ctx, c.metricsAddress)
	ofCluster := fmt.Sprintf("cluster=%q", cluster)
	has := func(label string, value any) bool {
		return metrics.Sum("lbhealth_cluster_state", ofCluster, fmt.Sprintf("%s=%q", label, value)) > 0
	}
	staysOnTCP := slices.ContainsFunc(lastingFallbacks, func(reason lb.Reason) bool { return has("reason", reason) })
	return reading{
		atRest:     has("state", lb.Tuned) || has("state", lb.Observing) || has("state", lb.Fallback) && staysOnTCP,
		watched:    int(metrics.Sum("lbhealth_watched_members", ofCluster)),
		setAside:   int(metrics.Sum("lbhealth_members_set_aside_total", ofCluster)),
		badMembers: int(metrics.Sum("lbhealth_bad_member_in_rotation_seconds_count", ofCluster)),
		inRotation: metrics.Sum("lbhealth_bad_member_in_rotation_seconds_sum", ofCluster),
	}, err
}

func (c *controller) awaitRest(ctx context.Context, cluster string) error {
	return await(ctx, "the controller to finish", time.Second, func() bool {
		r, _ := c.read(ctx, cluster) // a controller that is still starting is not at rest
		return r.atRest
	})
}

// readWhen returns the first reading that is good, or the last one once patience has run out.
// That is no error, so that a controller that falls short misses its targets and does not end the run.
func (c *controller) readWhen(ctx context.Context, cluster string, patience time.Duration, good func(reading) bool) (reading, error) {
	deadline := time.Now().Add(patience)
	for {
		r, err := c.read(ctx, cluster)
		if err != nil || good(r) || time.Now().After(deadline) {
			return r, err
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return r, err
		}
	}
}
