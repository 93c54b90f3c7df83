package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var (
	policyFlagNames = []string{"config", "profile"}
	limitFlags      = []string{"cloud-qps", "allowed-cloud-hosts", "ca-certs", "heartbeat", "requalify-after", "max-trials"}
)

// flagGroups come after a command's own flags.
var flagGroups = []struct {
	heading string
	flags   []string
}{
	{"Settings", policyFlagNames},
	{"Clusters of a management cluster", []string{"kubeconfig", "context", "namespace", "all-namespaces", "selector", "cluster-selector", "watch-filter"}},
	{"Load balancers of a cloud, without Kubernetes", cloudFlags},
	{"Talking to clouds", limitFlags},
	{"Leader election", []string{
		"leader-elect", "leader-election-id", "leader-election-namespace", "leader-elect-lease-duration", "leader-elect-renew-deadline", "leader-elect-retry-period",
	}},
	{"Metrics and logs", []string{"metrics-bind-address", "diagnostics-address", "health-probe-bind-address", "log-level", "log-format"}},
}

func groupFlagsInHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "groupedFlags .LocalFlags", 1))
}

func init() { cobra.AddTemplateFunc("groupedFlags", groupedFlags) }

func groupedFlags(all *pflag.FlagSet) string {
	usages := func(belongs func(name string) bool) string {
		var some pflag.FlagSet
		all.VisitAll(func(f *pflag.Flag) {
			if belongs(f.Name) {
				some.AddFlag(f)
			}
		})
		return some.FlagUsages()
	}
	var groups string
	var grouped []string
	for _, group := range flagGroups {
		if text := usages(func(name string) bool { return slices.Contains(group.flags, name) }); text != "" {
			groups += fmt.Sprintf("\n%s:\n%s", group.heading, text)
		}
		grouped = append(grouped, group.flags...)
	}
	return usages(func(name string) bool { return !slices.Contains(grouped, name) }) + groups
}

// forObjectsOnly is for a command that never talks to a cloud. It takes away the shared flags that would do nothing there.
func forObjectsOnly(cmd *cobra.Command, more ...string) {
	unwanted, all := slices.Concat(cloudFlags, limitFlags, policyFlagNames, more), cmd.Flags()
	cmd.ResetFlags()
	all.VisitAll(func(f *pflag.Flag) {
		if !slices.Contains(unwanted, f.Name) {
			cmd.Flags().AddFlag(f)
		}
	})
}
