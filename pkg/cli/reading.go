package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/fleet"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/probe"
	"github.com/lbhealth/lbhealth/pkg/route"
)

// A source is where a reading comes from.
type source string

const (
	fromController source = "controller"
	fromCloud      source = "live"
)

// reader is what status and check share: they go by the controller's word where they can.
type reader struct {
	job
	live, noHeaders bool
}

func (r *reader) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.live, "live", false, "ask the cloud, and not the controller's status object; --config and --profile do so too")
	cmd.Flags().BoolVar(&r.noHeaders, "no-headers", false, "print only the rows of the table")
}

func (r *reader) mustReadLive() bool { return r.live || r.policy.path != "" || r.policy.profile != "" }

func (r *reader) list(ctx context.Context) ([]subject, error) {
	return r.subjects(ctx, !r.mustReadLive())
}

// reading is where one cluster stands.
type reading struct {
	health.Status
	cluster string
	source  source
	// guard is the check Guarded, or nil if nothing is known of that.
	guard *gate.Result
}

// failed reports whether the load balancer could not be read, by us or by the controller.
func (r reading) failed() bool { return r.State == lb.Unknown }

// trusts reports whether the subject's status object is to be used.
func (r *reader) trusts(s subject) bool {
	return !r.mustReadLive() && s.guarded() && !s.object.Stopped() && s.object.LoadBalancer.ID == lb.Printable(s.cluster.LoadBalancerID)
}

func (r *reader) read(ctx context.Context, s subject) reading {
	if r.trusts(s) {
		return reading{Status: *s.object, cluster: fleet.Name(s.cluster), source: fromController, guard: s.guardCheck()}
	}
	return r.readLive(ctx, s)
}

func (r *reader) readLive(ctx context.Context, s subject) reading {
	live := reading{cluster: fleet.Name(s.cluster), source: fromCloud, guard: s.guardCheck()}
	if s.hidden != nil {
		live.State, live.Reason = lb.Unknown, lb.Unguarded
		live.Message = lb.Printable(fmt.Sprintf("no controller follows the load balancer, and a live reading needs more rights: %v", s.hidden))
		return live
	}
	o, _ := r.look(ctx, s.cluster)
	live.Status = health.Describe(health.Reading{Cluster: s.cluster, Report: o.WithOutlook()})
	if live.guard == nil { // with no controller to ask, our own settings give the mode
		live.guard = live.UnguardedWarning()
	}
	return live
}

// sample sends n anonymous requests through the load balancer, if it has an address. It notes the one that answered,
// and takes what the servers say of their readiness.
func (r *reading) sample(ctx context.Context, n int) []lb.Answer {
	if r.LoadBalancer.Endpoint == "" {
		return nil
	}
	var found route.Route
	addresses := append([]string{r.LoadBalancer.Endpoint}, r.LoadBalancer.OtherEndpoints...)
	answers := found.Find(addresses, r.LivePool(), func(address string) []lb.Answer {
		return probe.Sample(ctx, address, cmp.Or(r.Setting("path"), readyz), n)
	})
	r.LoadBalancer.Endpoint = found.Pick(addresses)
	r.Status = r.WithAnswers(gate.SampledAnswers(r.LivePool(), answers))
	return answers
}

// report runs every check, with these answers from the endpoint.
func (r reading) report(answers []lb.Answer) gate.Report {
	report := gate.Report{}
	if r.Pool != nil && !r.failed() {
		report = r.Report(answers)
	}
	if r.guard != nil {
		report = append(report, *r.guard)
	}
	return report
}

// printSources says where the readings come from. Without a management cluster there is only one place.
func (r *reader) printSources(w io.Writer, sources []source) {
	live := 0
	for _, s := range sources {
		if s == fromCloud {
			live++
		}
	}
	switch {
	case r.objects == nil || r.noHeaders || len(sources) == 0:
	case live == 0:
		fmt.Fprintln(w, "\nSource: the controller's status objects.")
	case live == len(sources):
		fmt.Fprintf(w, "\nSource: a live reading, judged by %s.\n", lb.Printable(cmp.Or(r.policy.path, "the built-in settings")))
	default:
		fmt.Fprintf(w, "\nSource: the controller's status objects, and a live reading for %d of the %d clusters; -o wide says which.\n", live, len(sources))
	}
}
