// Command fleet measures the real lbhealth binary on a large fleet: a real
// kube-apiserver, with stand-ins for the clouds, for CAPO and for the clusters'
// API endpoints. docs/design/performance.md describes the method. It needs Linux, and
// etcd and kube-apiserver on PATH. It exits with 1 if a target is missed.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/kube"
)

const (
	cloudCount  = 3
	perProject  = 50
	membersEach = 3
	latency     = 50 * time.Millisecond
	changeTime  = 2 * time.Second
	scrapeEvery = 30 * time.Second
	// othersGCPercent is for every process but the controller.
	othersGCPercent = 300
	// sizeStep gives every cloud the same number of full projects.
	sizeStep = cloudCount * perProject

	// These are lbhealth's defaults, which the benchmark does not pass.
	defaultQPS    = 20
	defaultTrials = 3
	syncPeriod    = 30 * time.Minute
)

// These names stand for several scenarios each.
const (
	sizedFleets = "sized"
	// tunedFleets are the sized fleets without their convergence, which takes most of the time.
	tunedFleets = "tuned"
	// restingFleets are the sized fleets, tuned from the start and measured only at rest.
	restingFleets = "rest"
	allOutages    = "outages"
)

var generation = kube.CAPO014

type options struct {
	sizes       []int
	outages     []outage
	rest        time.Duration
	trials, qps int
	binary      string
	jsonPath    string
	profileDir  string
	watch       bool
	// startTuned leaves the convergence out, and restOnly also all that follows the rest.
	startTuned, restOnly bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (options, error) {
	var o options
	scenarios := flag.String("scenario", sizedFleets+","+allOutages, "`names` of what to run, from: "+strings.Join(scenarioNames(), ", "))
	sizes := flag.String("clusters", "300,3000", "`sizes` of the fleets of the scenarios sized, tuned and rest, each a multiple of 150")
	flag.DurationVar(&o.rest, "rest", 2*scrapeEvery, "how long to watch the controller at rest")
	flag.IntVar(&o.trials, "converge-trials", 36, "--max-trials while the fleet converges; more than this overloads two cores at 3,000 clusters")
	flag.IntVar(&o.qps, "converge-qps", 150, "--cloud-qps while the fleet converges, and while a tuned one is first read")
	flag.BoolVar(&o.watch, "watch", true, "have lbhealth watch each member, as it does by default")
	flag.StringVar(&o.profileDir, "profile", "", "after each rest, write CPU, heap and goroutine profiles of lbhealth to this `directory`")
	flag.StringVar(&o.binary, "binary", "", "`path` of the lbhealth to measure (default: built from this checkout)")
	flag.StringVar(&o.jsonPath, "json", "", "write the JSON report to this `file`, not after the table")
	flag.Parse()
	for text := range strings.SplitSeq(*sizes, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < sizeStep || n%sizeStep != 0 {
			return o, fmt.Errorf("-clusters: %q is not a multiple of %d (%d clouds, %d to a project)", text, sizeStep, cloudCount, perProject)
		}
		o.sizes = append(o.sizes, n)
	}
	slices.Sort(o.sizes)
	o.sizes = slices.Compact(o.sizes)
	if err := o.choose(*scenarios); err != nil {
		return o, err
	}
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; give sizes with -clusters", flag.Arg(0))
	case o.rest < scrapeEvery:
		return o, fmt.Errorf("-rest must be at least %s, to take in a scrape", scrapeEvery)
	case o.profileDir != "" && o.binary != "":
		return o, errors.New("-profile builds its own lbhealth, so it cannot go with -binary")
	case o.trials < 1 || o.qps < 1:
		return o, errors.New("-converge-trials and -converge-qps must be above 0")
	}
	return o, nil
}

// choose keeps only the scenarios in a comma-separated list.
func (o *options) choose(list string) error {
	chosen := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(scenarioNames(), name) {
			return fmt.Errorf("-scenario: %q is none of %s", name, strings.Join(scenarioNames(), ", "))
		}
		chosen[name] = true
	}
	o.startTuned = !chosen[sizedFleets]
	o.restOnly = o.startTuned && !chosen[tunedFleets]
	if o.restOnly && !chosen[restingFleets] {
		o.sizes = nil
	}
	for _, scenario := range outages {
		if chosen[allOutages] || chosen[scenario.name] {
			o.outages = append(o.outages, scenario)
		}
	}
	return nil
}

func scenarioNames() []string {
	names := []string{sizedFleets, tunedFleets, restingFleets, allOutages}
	for _, scenario := range outages {
		names = append(names, scenario.name)
	}
	return names
}

func run(ctx context.Context) error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	if err := checkOpenFiles(o.sizes); err != nil {
		return err
	}
	// The stand-ins, etcd and kube-apiserver share the cores with the controller, so they spend memory to save CPU.
	debug.SetGCPercent(othersGCPercent)
	if err := os.Setenv("GOGC", strconv.Itoa(othersGCPercent)); err != nil {
		return err
	}
	switch {
	case o.profileDir != "":
		o.binary, err = buildProfiled(ctx, o.profileDir)
	case o.binary == "":
		o.binary, err = binary.Path()
	}
	if err != nil {
		return err
	}
	r := report{Hardware: hardware(), CRDs: generation.String(), Watch: o.watch, restOnly: o.restOnly}
	if r.chart, err = readChartResources(); err != nil {
		return err
	}
	for _, n := range o.sizes {
		f, err := measure(ctx, o, n)
		if err != nil {
			return fmt.Errorf("%d clusters: %w", n, err)
		}
		r.add(f)
		r.printLatest(os.Stdout)
	}
	if len(o.outages) > 0 {
		all, err := measureOutages(ctx, o)
		if err != nil {
			return err
		}
		for _, f := range all {
			r.addOutage(f)
		}
		r.printOutages(os.Stdout)
	}
	return errors.Join(writeJSON(r, o.jsonPath), r.verdict())
}

func writeJSON(r report, path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if path != "" {
		return os.WriteFile(path, append(text, '\n'), 0o644)
	}
	_, err = fmt.Printf("%s\n", text)
	return err
}

// measure takes one fleet through its phases.
func measure(ctx context.Context, o options, n int) (figures, error) {
	log.Printf("%d clusters: create", n)
	l := layout{clouds: cloudCount, projects: n / perProject, perProject: perProject}
	if o.startTuned {
		l.monitor = &tuned
	}
	w, err := newWorld(ctx, l)
	if err != nil {
		return figures{}, err
	}
	defer w.close()
	b := &bench{world: w, options: o, figures: figures{Clusters: n, LoadAverage: map[string]float64{}}}
	defer b.stopController()
	for _, phase := range b.phases() {
		log.Printf("%d clusters: %s", n, phase.name)
		if err := phase.run(ctx); err != nil {
			return figures{}, fmt.Errorf("%s: %w%s", phase.name, err, b.controller.lastWarnings())
		}
		b.LoadAverage[phase.name] = loadAverage()
	}
	used, err := usageOf(b.controller.PID())
	b.PeakMiB = max(used.peakMiB, b.Converge.PeakMiB)
	return b.figures, err
}
