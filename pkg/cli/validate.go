package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/controller"
)

// maxDuration leaves room to add and multiply durations, which overflow at 292 years.
const maxDuration = 365 * 24 * time.Hour

// refuseHugeDurations checks every duration flag of any command.
func refuseHugeDurations(cmd *cobra.Command, _ []string) error {
	var problems []error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		d, err := cmd.Flags().GetDuration(flag.Name) // an error means a flag of another type
		if err == nil && d > maxDuration {
			problems = append(problems, fmt.Errorf("--%s: %s is more than a year (8760h)", flag.Name, d))
		}
	})
	return errors.Join(problems...)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// refuseBlankName keeps `apply "$UNSET"` from meaning every cluster.
func refuseBlankName(_ *cobra.Command, args []string) error {
	if slices.ContainsFunc(args, isBlank) {
		return errors.New("the name is empty; is a shell variable unset?")
	}
	return nil
}

// choosingFlags decide which load balancers are changed. The config is one, as it says which are only observed.
var choosingFlags = []string{"os-cloud", "load-balancer", "kubeconfig", "context", "namespace", "selector", "cluster-selector", "watch-filter", "config"}

// refusingBlankFlags keeps an unset shell variable from widening or redirecting a command that
// writes. Any other empty flag means its default, as with kubectl and in `run --namespace=`.
func refusingBlankFlags(cmd *cobra.Command, flags ...string) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		allNamespaces, _ := cmd.Flags().GetBool("all-namespaces") // false without that flag
		for _, name := range flags {
			if name == "namespace" && allNamespaces {
				continue // it has no effect
			}
			if flag := cmd.Flag(name); flag.Changed && isBlank(flag.Value.String()) {
				return fmt.Errorf("--%s is empty; is a shell variable unset? Give it a value, or leave the flag out", name)
			}
		}
		return nil
	}
	return cmd
}

// validate checks the controller's flags before the election. Otherwise a standby with
// a bad flag would look healthy, and fail only when it is needed.
func (r *runner) validate() error {
	o := r.options
	if o.SyncPeriod <= 0 || o.PollInterval <= 0 || o.ProbeInterval < 0 || o.MaxTrials < 1 {
		return errors.New("--sync-period, --poll-interval and --max-trials must be above 0, and --endpoint-probe-interval not below")
	}
	err := cmp.Or(r.targets.validate(), validateFilter(r.targets.filter))
	if err == nil && r.elect {
		err = cmp.Or(validateLeaseName(r.election), validateLeaseTimes(r.election))
	}
	return err
}

func validateFilter(f capo.Filter) error {
	return cmp.Or(
		validateSelector("--selector", f.Selector), validateSelector("--cluster-selector", f.ClusterSelector),
		validateIfSet("--namespace", f.Namespace, validation.IsDNS1123Label),
		validateIfSet("--watch-filter", f.WatchFilter, validation.IsValidLabelValue),
	)
}

func validateSelector(flag, selector string) error {
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("%s %q: %w", flag, selector, err)
	}
	return nil
}

func validateLeaseName(e controller.Election) error {
	if e.Name == "" {
		return errors.New("--leader-election-id is empty; the Lease needs a name")
	}
	return cmp.Or(
		validateIfSet("--leader-election-id", e.Name, validation.IsDNS1123Subdomain),
		validateIfSet("--leader-election-namespace", e.Namespace, validation.IsDNS1123Label),
	)
}

// validateLeaseTimes holds the durations to client-go's rules, and to what a Lease can store.
func validateLeaseTimes(e controller.Election) error {
	stored := e.LeaseDuration.Truncate(time.Second)
	switch {
	case e.RetryPeriod <= 0:
		return errors.New("--leader-elect-retry-period must be above 0")
	case e.RenewDeadline <= time.Duration(leaderelection.JitterFactor*float64(e.RetryPeriod)):
		return fmt.Errorf("--leader-elect-renew-deadline %s must be more than %v times --leader-elect-retry-period %s",
			e.RenewDeadline, leaderelection.JitterFactor, e.RetryPeriod)
	case e.LeaseDuration <= e.RenewDeadline:
		return fmt.Errorf("--leader-elect-lease-duration %s must be more than --leader-elect-renew-deadline %s", e.LeaseDuration, e.RenewDeadline)
	case stored < e.RenewDeadline:
		// A standby would take over while the leader still acts.
		return fmt.Errorf("--leader-elect-lease-duration %s would be stored as %s, less than --leader-elect-renew-deadline %s; use whole seconds",
			e.LeaseDuration, stored, e.RenewDeadline)
	}
	return nil
}

// validateIfSet holds a flag's value to one of Kubernetes' rules for names.
func validateIfSet(flag, value string, rule func(string) []string) error {
	if problems := rule(value); value != "" && len(problems) > 0 {
		return fmt.Errorf("%s %q: %s", flag, value, problems[0])
	}
	return nil
}
