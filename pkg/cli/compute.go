package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

func newComputeCommand() *cobra.Command {
	var (
		flags    policyFlags
		output   outputFlag
		provider string
		servers  tuning.Servers
	)
	cmd := &cobra.Command{
		Use:   "compute",
		Short: "Show the monitor that the objectives lead to, and why (offline)",
		Example: `  lbhealth compute
  lbhealth compute --provider ovn
  lbhealth compute --hardened
  lbhealth compute --config lbhealth.yaml --profile patient -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := flags.load()
			if err != nil {
				return err
			}
			result, err := computeMonitor(cfg, config.Selection{Provider: provider, Profile: flags.profile}, servers)
			if err != nil {
				return err
			}
			if output.structured() {
				return output.write(cmd.OutOrStdout(), result)
			}
			return result.write(cmd.OutOrStdout())
		},
	}
	flags.bind(cmd)
	output.bind(cmd)
	cmd.Flags().StringVar(&provider, "provider", string(lb.Amphora), "`name` of the Octavia provider")
	cmd.Flags().BoolVar(&servers.Hardened, "hardened", false, "for API servers with anonymous access off")
	cmd.Flags().BoolVar(&servers.Lone, "single-server", false, "for a control plane of one")
	_ = cmd.RegisterFlagCompletionFunc("provider", // fails only for an unknown flag
		cobra.FixedCompletions([]string{string(lb.Amphora), string(lb.OVN)}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// computation is the output of compute.
type computation struct {
	Provider string   `json:"provider"`
	Model    lb.Model `json:"model"`
	Mode     lb.Mode  `json:"mode"`
	computedMonitor
	CAPODefault   computedMonitor   `json:"capoDefault"`
	PoolAlgorithm string            `json:"poolAlgorithm,omitempty"`
	Why           []string          `json:"why"`
	Advice        []string          `json:"advice"`
	Origins       map[string]string `json:"origins"`

	setsAside bool
}

type computedMonitor struct {
	Monitor   lb.Settings `json:"monitor"`
	Predicted struct {
		Detect  map[tuning.Fault]computedTime `json:"detectSeconds"`
		Readmit computedTime                  `json:"readmitSeconds"`
	} `json:"predicted"`
}

// computedTime is a worst case: seconds in JSON, and null for never.
type computedTime time.Duration

func (t computedTime) String() string { return tuning.Format(time.Duration(t)) }

func (t computedTime) MarshalJSON() ([]byte, error) {
	if time.Duration(t) == tuning.Never {
		return []byte("null"), nil
	}
	return fmt.Append(nil, time.Duration(t).Seconds()), nil
}

func computeMonitor(cfg *config.Config, selection config.Selection, servers tuning.Servers) (computation, error) {
	policy, err := cfg.Policy(selection)
	if err != nil {
		return computation{}, err
	}
	solution, err := tuning.Solve(policy, servers, 0)
	if err != nil {
		return computation{}, fmt.Errorf("provider %q: %w", selection.Provider, err)
	}
	return computation{
		Provider:        selection.Provider,
		Model:           policy.Model,
		Mode:            policy.Mode,
		computedMonitor: withPrediction(policy.Model, solution.Settings, servers),
		CAPODefault:     withPrediction(policy.Model, lb.CAPODefault(), servers),
		PoolAlgorithm:   policy.PoolAlgorithm,
		Why:             solution.Why,
		Advice:          append([]string{}, solution.Advice...), // [] and not null
		Origins:         policy.Origins,
		setsAside:       policy.EjectOutliers && policy.Mode == lb.Enforce && servers == tuning.Servers{},
	}, nil
}

func withPrediction(model lb.Model, settings lb.Settings, servers tuning.Servers) computedMonitor {
	prediction := tuning.Predict(model, settings, 0).For(servers)
	m := computedMonitor{Monitor: settings}
	m.Predicted.Readmit = computedTime(prediction.Readmit)
	m.Predicted.Detect = map[tuning.Fault]computedTime{}
	for fault, d := range prediction.Detect {
		m.Predicted.Detect[fault] = computedTime(d)
	}
	return m
}

var faultLabels = map[tuning.Fault]string{
	tuning.Refused:  "port closed",
	tuning.Dropped:  "host vanished",
	tuning.Unready:  "not ready or stopping",
	tuning.EtcdLost: "etcd lost",
	tuning.Frozen:   "frozen before TLS",
	tuning.Hung:     "hung after TLS",

	tuning.HypervisorDead: "hypervisor died",
}

func (c computation) write(w io.Writer) error {
	table := newTable(w)
	fmt.Fprintf(table, "Provider %s: %s (delay/timeout/down/up)\n", c.Provider, c.Monitor)
	if c.PoolAlgorithm != "" {
		fmt.Fprintf(table, "Pool algorithm: %s\n", c.PoolAlgorithm)
	}
	if c.Mode != lb.Enforce {
		fmt.Fprintf(table, "Mode: %s, so lbhealth does not apply this\n", c.Mode)
	}

	ours, capo := c.Predicted, c.CAPODefault.Predicted
	fmt.Fprintf(table, "\nWORST CASE\tLBHEALTH\tCAPO DEFAULT\nmonitor\t%s\t%s\n", c.Monitor, c.CAPODefault.Monitor)
	for _, fault := range tuning.Faults() {
		fmt.Fprintf(table, "eject: %s\t%s\t%s\n", faultLabels[fault], ours.Detect[fault], capo.Detect[fault])
	}
	fmt.Fprintf(table, "readmit\t%s\t%s\n", ours.Readmit, capo.Readmit)
	if c.setsAside {
		fmt.Fprintln(table, "\nThese times are the monitor's alone. With ejectOutliers, the controller takes out within seconds a server that\n"+
			"listens but fails while the others are well, even one that the monitor never would.")
	}

	list := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(table, "\n%s:\n", heading)
		}
		for _, line := range lines {
			fmt.Fprintf(table, "  - %s\n", line)
		}
	}
	list("Why", c.Why)
	list("Advice", c.Advice)
	return table.Flush()
}
