// Command failover breaks real API servers behind real Octavia load balancers,
// and compares what clients suffer under CAPO's monitor and lbhealth's, on amphora
// or on OVN. docs/design/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/wait"
)

type options struct {
	repeats                         int
	seed                            uint64
	provider, scenarios, candidates string
	program                         string
	jsonPath, chartPath, logPath    string
	in                              string
	oneWatch                        bool
}

func main() {
	var o options
	flag.StringVar(&o.provider, "provider", string(lb.Amphora), "amphora, or ovn")
	flag.IntVar(&o.repeats, "repeats", 0, "trials of each scenario (default: 1 to 4, and more of etcd-stall)")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e6), "seed of the faults' timing and victims (default: random)")
	flag.StringVar(&o.scenarios, "scenario", "", fmt.Sprintf("run only these, comma-separated; every run begins with a takeover\non amphora: %s\non OVN: %s",
		strings.Join(suites[lb.Amphora].scenarioNames(), ", "), strings.Join(suites[lb.OVN].scenarioNames(), ", ")))
	flag.StringVar(&o.candidates, "candidates", "", "more load balancers for the controller, comma-separated: built-in profiles, or timings such as 2/2/3/2, which set no member aside")
	flag.BoolVar(&o.oneWatch, "one-watch", false, "give the controller lbhealth's load balancer alone, so that each server is watched once, as in a real cluster; the others keep their first monitor")
	flag.StringVar(&o.program, "lbhealth", "", "the lbhealth `program` to run (default: build this checkout)")
	flag.StringVar(&o.jsonPath, "json", "bin/failover.json", "write the results to this `file` after each trial")
	flag.StringVar(&o.chartPath, "chart", "bin/failover.svg", "on amphora, draw the chart in this `file`")
	flag.StringVar(&o.logPath, "log", "bin/failover.log", "write the controller's log to this `file`")
	flag.StringVar(&o.in, "from", "", "measure nothing: report on the JSON `file` of an earlier run")
	flag.Parse()
	log.SetFlags(log.Ltime)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go would log the failures that are being counted

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "failover:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	var r results
	var err error
	if o.in != "" {
		err = r.load(o.in)
	} else {
		err = measure(ctx, o, &r)
	}
	if len(r.Trials) == 0 {
		return errors.Join(err, missed(&r))
	}
	report(os.Stdout, &r)
	if r.Provider != lb.OVN {
		err = errors.Join(err, writeFile(o.chartPath, chart(&r)))
	}
	return errors.Join(err, missed(&r))
}

func measure(ctx context.Context, o options, r *results) (err error) {
	provider := lb.Model(o.provider)
	s, known := suites[provider]
	if !known {
		return fmt.Errorf("-provider: %q is neither amphora nor ovn", o.provider)
	}
	planned, err := s.schedule(o.scenarios, o.repeats)
	if err != nil {
		return err
	}
	contenders, err := s.withCandidates(o.candidates)
	if err != nil {
		return err
	}
	*r = results{Provider: provider, Started: time.Now().UTC(), Seed: o.seed, Cores: runtime.NumCPU(), Rate: requestRate, OneWatch: o.oneWatch}
	for i, c := range contenders {
		if o.oneWatch && c.name != ours {
			contenders[i].managed, contenders[i].observed = false, false
		}
		r.Contenders = append(r.Contenders, c.name)
	}
	b := &bench{provider: provider, network: loopback{}, random: rand.New(rand.NewPCG(o.seed, 0)), contenders: contenders}
	defer func() { err = errors.Join(err, b.close(err != nil || len(r.Broken) > 0)) }()
	if err := b.open(ctx, o); err != nil {
		return err
	}
	return playAll(ctx, planned, b.try, r, o.jsonPath)
}

// playAll saves the results after each trial. A trial that ends in an error ends its scenario, and the run goes on with the next.
func playAll(ctx context.Context, planned []scenario, try func(context.Context, scenario) (trial, error), r *results, jsonPath string) error {
	for i, s := range planned {
		if r.broke(s.name) {
			continue
		}
		log.Printf("trial %d of %d: %s", i+1, len(planned), s.title)
		switch t, err := try(ctx, s); {
		case err == nil:
			r.Trials = append(r.Trials, t)
			log.Print("  ", t.brief(r.Contenders))
		case ctx.Err() != nil:
			return fmt.Errorf("trial %d, %s: %w", i+1, s.name, err)
		default:
			r.Broken = append(r.Broken, brokenTrial{Scenario: s.name, Error: err.Error()})
			log.Print("  giving up this scenario: ", err)
		}
		if err := r.save(jsonPath); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// await polls until done says yes, for five minutes at most.
func await(ctx context.Context, what string, every time.Duration, done func() bool) error {
	return wait.Pace{Pause: every, Limit: 5 * time.Minute}.Until(ctx, what, func() (bool, error) { return done(), nil })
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

// atOnce runs f on all items at the same time, and waits for them all.
func atOnce[T any](items []T, f func(T) error) error {
	errs := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { errs[i] = f(item) })
	}
	running.Wait()
	return errors.Join(errs...)
}
