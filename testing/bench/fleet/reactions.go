package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/watch"
	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

const (
	// projectsTried is for each cloud. More fail-opens at once would queue behind each other, idle or not.
	projectsTried = 2
	// A drain takes a tenth of a second, so it needs many samples before its median can be held to 10%.
	// A small fleet's roll-out would end before so many were taken, and only their worst counts there.
	manyDrains, fewDrains = 8, 3
	// drainSpacing lets the readings that follow one drain end before the cloud's next, which would queue behind them.
	drainSpacing  = 2 * time.Second
	reactionLimit = 2 * time.Minute
	// sampleEvery is how often a pool's data plane is looked at, and so the error of a time that is read from it.
	sampleEvery = 50 * time.Millisecond
	// hangLead lets two polls time out, after which every cluster of the hung cloud tries for itself.
	hangLead = 42 * time.Second
)

func (b *bench) whileIdle(ctx context.Context) (err error) {
	b.Idle, err = b.react(ctx, manyDrains)
	return err
}

// whileHung has the first cloud accept requests and never answer them.
func (b *bench) whileHung(ctx context.Context) (err error) {
	b.clouds[0].hung.Store(true)
	defer b.clouds[0].hung.Store(false)
	if err := wait.Sleep(ctx, hangLead); err != nil {
		return err
	}
	b.Hang, err = b.react(ctx, manyDrains)
	return err
}

// whileRollingOut changes every cluster's timings, which no trial slot holds back: only the rate limit does.
func (b *bench) whileRollingOut(ctx context.Context) error {
	b.forgetRequests()
	if err := b.writeConfig("providers: {amphora: {detectWithin: 30s, readmitWithin: 15s}}\n"); err != nil {
		return err
	}
	err := b.controller.await(ctx, "the roll-out to begin", 100*time.Millisecond, reactionLimit, func() (bool, error) {
		return slices.ContainsFunc(b.clouds[1].Writes(), fromCAPO), nil
	})
	if err != nil {
		return err
	}
	b.RollOut, err = b.react(ctx, fewDrains)
	return err
}

// react times lbhealth's reactions. It uses the same projects each time, on the clouds that never hang.
func (b *bench) react(ctx context.Context, drainsPerProject int) (r reactions, err error) {
	b.forgetRequests()
	started, clouds := time.Now(), b.clouds[1:]
	var projects []*project
	for _, c := range clouds {
		projects = append(projects, c.projects[:min(projectsTried, len(c.projects))]...)
	}
	if r.Drain, err = b.timeDrains(ctx, projects, drainsPerProject); err != nil {
		return r, err
	}
	if err := b.timeFailures(ctx, projects, &r); err != nil {
		return r, err
	}
	for _, c := range clouds {
		r.RequestsPerSecond = append(r.RequestsPerSecond, float64(count(c.requests(), isOctavia))/time.Since(started).Seconds())
	}
	return r, nil
}

// timeDrains measures from the request that deletes a Machine until Octavia accepts its member's update.
func (b *bench) timeDrains(ctx context.Context, projects []*project, drainsPerProject int) ([]float64, error) {
	seconds := make([]float64, drainsPerProject*len(projects))
	group, ctx := errgroup.WithContext(ctx)
	for i := range seconds {
		// Taking the clouds in turn keeps the drains from filling one's rate limit.
		c := projects[(i%2*len(projects)/2+i/2)%len(projects)].take()
		group.Go(func() (err error) {
			// A drain is slower on the watch's beat than off it, so they are spread evenly over one.
			if err := wait.Sleep(ctx, time.Duration(i)*(drainSpacing+watch.Grid/time.Duration(len(seconds)))); err != nil {
				return err
			}
			asked := time.Now()
			if err := c.objects.DeleteMachine(ctx, c.objects.Machines[0]); err != nil {
				return err
			}
			drained := func(p *simcloud.Pool) bool { return p.Members[0].Backup }
			seconds[i], err = b.timeWrite(ctx, c, asked, "PUT pools/ID/members/ID", drained)
			return err
		})
	}
	return seconds, group.Wait()
}

// timeFailures fails one member of one cluster in each project, and every member of another.
// lbhealth can learn of that from the project's list or from the cluster's endpoint, so it comes
// just after both have been asked. That is the worst moment, and leaves no luck in a comparison.
func (b *bench) timeFailures(ctx context.Context, projects []*project, r *reactions) error {
	r.Serving, r.FailOpen = make([]float64, len(projects)), make([]float64, len(projects))
	group, ctx := errgroup.WithContext(ctx)
	degraded := make([]failure, len(projects))
	for i, p := range projects {
		degraded[i] = failure{p.take(), make(chan time.Time, 1)}
		emptied := make(chan failure, 1)
		p.cloud.afterList.Store(p.id, func() {
			degraded[i].show(1, lb.Degraded)
			all := failure{p.takeLastProbed(), make(chan time.Time, 1)}
			all.show(3, lb.Down)
			emptied <- all
		})
		group.Go(func() error {
			err := b.controller.await(ctx, "a list", sampleEvery, reactionLimit, func() (bool, error) { return len(emptied) > 0, nil })
			if err != nil {
				return err
			}
			r.Serving[i], r.FailOpen[i], err = b.timeFailOpen(ctx, <-emptied)
			return err
		})
	}
	group.Go(func() (err error) {
		r.Metrics, err = b.timeMetrics(ctx, degraded)
		return err
	})
	err := group.Wait()
	for _, f := range degraded {
		f.balancer.SetAnswer(simcloud.Ready)
	}
	return err
}

// timeFailOpen measures from a pool's failure until it serves again, and until Octavia accepts its TCP monitor.
func (b *bench) timeFailOpen(ctx context.Context, f failure) (toServing, toTCP float64, err error) {
	shown := <-f.shown
	err = b.controller.await(ctx, f.balancer.Name+" to serve again", sampleEvery, reactionLimit, func() (bool, error) {
		return serves(f.balancer.State().Pool()), nil
	})
	if err != nil {
		return 0, 0, err
	}
	toServing = time.Since(shown).Seconds()
	open := func(p *simcloud.Pool) bool { return p.Monitor != nil && p.Monitor.Type == lb.TCP }
	toTCP, err = b.timeWrite(ctx, f.cluster, shown, "POST healthmonitors", open)
	return toServing, toTCP, err
}

// failure is a fault in one cluster, and when Octavia began to show it.
type failure struct {
	*cluster
	shown chan time.Time
}

// show makes so many members fail the HTTPS check, with Octavia knowing it already.
func (f failure) show(members int, health lb.Health) {
	f.balancer.Edit(func(s *simcloud.State) {
		s.Health, s.Pool().Health = health, health
		for _, m := range s.Pool().Members[:members] {
			m.Answer, m.Up, m.Health = simcloud.Incompatible, false, lb.Down
		}
	})
	f.shown <- time.Now()
}

// wasRead reports whether lbhealth has asked the cloud about the load balancer since the requests were last forgotten.
func (f failure) wasRead() bool {
	return slices.ContainsFunc(f.project.cloud.requests(), func(r simcloud.Request) bool { return r.LoadBalancerID == f.balancer.ID })
}

// timeMetrics measures to the end of the first scrape that shows each failure. It asks for one family, and only once lbhealth
// can know of a failure: at 3,000 clusters, whole scrapes without a pause would take a core from the reactions that are being timed.
func (b *bench) timeMetrics(ctx context.Context, failures []failure) (seconds []float64, err error) {
	waiting := slices.Clone(failures)
	err = b.controller.await(ctx, "a failed member in the metrics", 100*time.Millisecond, reactionLimit, func() (bool, error) {
		if !slices.ContainsFunc(waiting, func(f failure) bool { return len(f.shown) > 0 && f.wasRead() }) {
			return false, nil
		}
		m, err := b.controller.scrape(ctx, "lbhealth_pool_members")
		scraped := time.Now()
		waiting = slices.DeleteFunc(waiting, func(f failure) bool {
			namespace, name := fmt.Sprintf("namespace=%q", f.objects.Namespace), fmt.Sprintf("cluster=%q", f.objects.Name)
			if len(f.shown) == 0 || m.Sum("lbhealth_pool_members", name, namespace, `status="failing"`) == 0 {
				return false
			}
			seconds = append(seconds, scraped.Sub(<-f.shown).Seconds())
			return true
		})
		return len(waiting) == 0, err
	})
	return seconds, err
}

// timeWrite waits until the pool is done, and returns the seconds until the cloud accepted the write that did it.
func (b *bench) timeWrite(ctx context.Context, c *cluster, since time.Time, route string, done func(*simcloud.Pool) bool) (float64, error) {
	what := route + " on " + c.balancer.Name
	err := b.controller.await(ctx, what, 200*time.Millisecond, reactionLimit, func() (bool, error) { return done(c.balancer.State().Pool()), nil })
	if err != nil {
		return 0, err
	}
	for _, r := range c.project.cloud.requests() {
		if r.Changed && r.Route == route && r.LoadBalancerID == c.balancer.ID {
			return r.At.Sub(since).Seconds(), nil
		}
	}
	return 0, fmt.Errorf("%s did not come from lbhealth", what)
}
