// Command upgrade replaces the control plane of a real kubeadm cluster behind the real Octavia, and measures what
// its nodes notice. The script run, beside it, starts it. docs/design/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/lbhealth/lbhealth/testing/kubeadm"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// The script run builds these.
const (
	program      = "bin/lbhealth"
	agentImage   = "localhost/lbhealth:v0.0.0-bench"
	agentArchive = "bin/lbhealth-image_v0.0.0-bench.tar"
)

type options struct {
	provider, etcd        string
	contenders, scenarios string
	capi, capo            string
	jsonPath              string
}

func main() {
	var o options
	flag.StringVar(&o.provider, "provider", "amphora", "amphora, or ovn")
	flag.StringVar(&o.etcd, "etcd", kubeadm.Etcd36, "etcd's `version`: this, or "+kubeadm.Etcd35)
	flag.StringVar(&o.contenders, "contender", strings.Join(contenders, ","), "run only these")
	flag.StringVar(&o.scenarios, "scenario", "", fmt.Sprintf("run only these, comma-separated: %s\nwith -capi: %s",
		strings.Join(namesOf(scriptedScenarios), ", "), strings.Join(namesOf(realScenarios), ", ")))
	flag.StringVar(&o.capi, "capi", "", "run the real Cluster API, whose bin/manager is at this `path`, in place of the script")
	flag.StringVar(&o.capo, "capo", "", "with -capi, the `path` of CAPO 0.14's bin/manager")
	flag.StringVar(&o.jsonPath, "json", "bin/upgrade.json", "write the results to this `file`, and the chart beside it as .svg")
	flag.Parse()
	log.SetFlags(log.Ltime)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go would log the failures that are being counted

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "upgrade:", err)
		os.Exit(1)
	}
}

func (o options) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case o.provider != "amphora" && o.provider != "ovn":
		return fmt.Errorf("-provider: %q is neither amphora nor ovn", o.provider)
	case o.etcd != kubeadm.Etcd35 && o.etcd != kubeadm.Etcd36:
		return fmt.Errorf("-etcd: %q is neither %s nor %s", o.etcd, kubeadm.Etcd35, kubeadm.Etcd36)
	case (o.capi == "") != (o.capo == ""):
		return errors.New("-capi and -capo go together")
	case o.capi != "" && o.provider != "amphora":
		return errors.New("-capi runs on amphora only")
	}
	return nil
}

func run(ctx context.Context, o options) error {
	if err := o.check(); err != nil {
		return err
	}
	r, measure := &results{Provider: o.provider, Etcd: o.etcd}, runScripted
	if o.capi != "" {
		measure = runReal
	}
	err := measure(ctx, o, r)
	if len(r.Outcomes)+len(r.Checks) == 0 {
		return err
	}
	r.print(os.Stdout)
	return errors.Join(err, r.save(o.jsonPath), r.missed())
}

// await asks each second until done returns no error. If time runs out, it returns the last.
func await(ctx context.Context, what string, done func() error) error {
	var last error
	err := wait.Pace{Pause: time.Second, Limit: 5 * time.Minute}.Until(ctx, what, func() (bool, error) {
		last = done()
		return last == nil, nil
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// onEach runs f for all machines at the same time.
func onEach(machines []*kubeadm.Machine, f func(*kubeadm.Machine) error) error {
	var running errgroup.Group
	for _, m := range machines {
		running.Go(func() error { return f(m) })
	}
	return running.Wait()
}
