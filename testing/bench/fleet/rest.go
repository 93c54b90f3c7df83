package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// startOnTuned brings a fleet that is tuned already to rest. The raised limit shortens the first reading.
func (b *bench) startOnTuned(ctx context.Context) error {
	if err := b.startController(ctx, "--cloud-qps", strconv.Itoa(b.qps)); err != nil {
		return err
	}
	if err := b.awaitTuned(ctx, scrapeEvery); err != nil {
		return err
	}
	// A pool that lbhealth finds on HTTPS gets one write, which records the members that have passed.
	isRecord := func(tag string) bool { return strings.HasPrefix(tag, "lbhealth/v1/passed") }
	unrecorded := func(c *cluster) bool { return !slices.ContainsFunc(c.balancer.State().Pool().Tags, isRecord) }
	err := b.controller.await(ctx, "every pool to have its record", time.Second, b.patience(), func() (bool, error) {
		return !slices.ContainsFunc(b.clusters, unrecorded), nil
	})
	if err != nil {
		return err
	}
	return wait.Sleep(ctx, 3*changeTime) // for the readings that follow the last write
}

// awaitWatched waits until lbhealth holds a connection to every member, if it is to.
func (b *bench) awaitWatched(ctx context.Context) error {
	if !b.watch {
		return nil
	}
	watched := 0
	err := b.controller.await(ctx, "every member to be watched", scrapeEvery, b.patience(), func() (bool, error) {
		m, err := b.controller.scrape(ctx)
		watched = int(m.Sum("lbhealth_watched_members"))
		return watched == len(b.clusters)*membersEach, err
	})
	if err != nil {
		return fmt.Errorf("%d members are watched: %w", watched, err)
	}
	return nil
}

// awaitObjects waits until the status objects have caught up with the fleet, which their rate limit draws out.
func (b *bench) awaitObjects(ctx context.Context) error {
	last := -1
	return b.controller.await(ctx, "the status objects to be written", 10*time.Second, b.patience(), func() (bool, error) {
		writes, err := b.kubernetesWrites(ctx)
		quiet := writes == last
		last = writes
		return quiet, err
	})
}

// atRest measures a fleet in which nothing happens.
func (b *bench) atRest(ctx context.Context) error {
	writes, err := b.countWrites(ctx)
	if err != nil {
		return err
	}
	before, err := b.controller.scrape(ctx)
	if err != nil {
		return err
	}
	f, polls := &b.Rest, b.polls()
	if err := b.sampleUsage(ctx); err != nil {
		return err
	}
	f.Watch.PollsPerSecond = float64(b.polls()-polls) / f.Seconds
	f.RequestsPerSecond = float64(count(b.requests(), isOctavia)) / f.Seconds
	// No resync falls due this soon, but each is the same reading as the restart made.
	f.ResyncPerSecond = b.Restart.RequestsPerReading * float64(b.Clusters) / syncPeriod.Seconds()
	b.countTokens()
	if f.Writes, err = writes(); err != nil {
		return err
	}
	after, err := b.controller.scrape(ctx)
	if err != nil {
		return err
	}
	if up := int(after.Sum("lbhealth_endpoint_state", `state="up"`)); up != b.Clusters {
		return fmt.Errorf("the endpoint probe shows only %d clusters up", up)
	}
	f.Watch.read(before, after)
	return nil
}

// read takes the watch's own account from the scrapes at the start and the end of the rest.
func (f *watchFigures) read(before, after binary.Metrics) {
	const watched, late = "lbhealth_watched_members", "lbhealth_watch_late_ticks_total"
	f.Members = int(min(before.Sum(watched), after.Sum(watched)))
	f.LateTicks = int(after.Sum(late) - before.Sum(late))
	f.SetAside = int(after.Sum("lbhealth_members_set_aside_total"))
}

// sampleUsage follows the controller's memory and CPU time, and the benchmark's own, for the length of the rest.
func (b *bench) sampleUsage(ctx context.Context) error {
	f, started := &b.Rest, time.Now()
	ownFirst, err := usageOf(os.Getpid())
	if err != nil {
		return err
	}
	first, err := usageOf(b.controller.PID())
	if err != nil {
		return err
	}
	last := first
	err = b.controller.await(ctx, "the rest to end", 100*time.Millisecond, 2*b.rest, func() (_ bool, err error) {
		last, err = usageOf(b.controller.PID())
		f.ResidentMiB = max(f.ResidentMiB, last.residentMiB)
		return time.Since(started) >= b.rest, err
	})
	if err != nil {
		return err
	}
	ownLast, err := usageOf(os.Getpid())
	f.Seconds, f.PeakMiB = time.Since(started).Seconds(), last.peakMiB
	f.Cores, f.StandInCores = (last.cpuSeconds-first.cpuSeconds)/f.Seconds, (ownLast.cpuSeconds-ownFirst.cpuSeconds)/f.Seconds
	return err
}
