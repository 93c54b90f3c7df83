package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

// pingAdvice is the same for every cluster: lbhealth cannot see how the kubelets are set up.
const pingAdvice = "No monitor moves a connection that is already open, so a kubelet waits 45s for an API server that has vanished. " +
	"Unless yours have them, set HTTP2_READ_IDLE_TIMEOUT_SECONDS=10 and HTTP2_PING_TIMEOUT_SECONDS=5 to make that 15s; deploy/kubelet-pings is the patch."

func takesAdvice(r result) bool { return r.read && r.State != lb.Disabled }

func newPlanCommand() *cobra.Command {
	var j job
	var exitCodeWanted bool
	cmd := j.command("plan", "Show what apply would change, and write nothing",
		`  lbhealth plan -A
  lbhealth plan --os-cloud prod --all --exit-code`,
		func(cmd *cobra.Command) error {
			views, err := j.lookAtAll(cmd.Context())
			if err != nil {
				return err
			}
			results := make([]result, len(views))
			for i, v := range views {
				j.warnOfCAPO(v.Snapshot)
				results[i] = newResult(v.cluster, v.Outcome, v.Snapshot, v.preview.After, v.preview.Steps)
				if final := v.preview.Final; len(v.preview.Steps) > 0 && final.Verdict != plan.Settled {
					results[i].Message += "; " + final.Message
				}
				if j.output.json() && takesAdvice(results[i]) {
					results[i].Advice = append(results[i].Advice, pingAdvice)
				}
			}
			err = j.printResults(cmd.OutOrStdout(), results, true, func(r result) exitCode {
				switch {
				case r.failed || r.State == lb.Blocked:
					return r.exit()
				case exitCodeWanted && (len(r.Steps) > 0 && r.State != lb.Observing || r.State == lb.Progressing):
					return exitNotAsWanted
				}
				return 0
			})
			if !j.output.json() && slices.ContainsFunc(results, takesAdvice) {
				fmt.Fprintf(cmd.OutOrStdout(), "\nAdvice: %s\n", pingAdvice)
			}
			return err
		})
	cmd.Flags().BoolVar(&exitCodeWanted, "exit-code", false, "exit with 2 if apply would change anything")
	return cmd
}
