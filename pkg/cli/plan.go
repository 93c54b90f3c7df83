package cli

import (
	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
)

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
			}
			return j.printResults(cmd.OutOrStdout(), results, true, func(r result) exitCode {
				switch {
				case r.failed || r.State == lb.Blocked:
					return r.exit()
				case exitCodeWanted && (len(r.Steps) > 0 && r.State != lb.Observing || r.State == lb.Progressing):
					return exitNotAsWanted
				}
				return 0
			})
		})
	cmd.Flags().BoolVar(&exitCodeWanted, "exit-code", false, "exit with 2 if apply would change anything")
	return cmd
}
