// Package cli is the command line: commands, output and wiring.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

// exitCode ends a command that has already said what went wrong.
type exitCode int

const (
	exitError       exitCode = 1
	exitNotAsWanted exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Run carries out one command line and returns its exit code. The end of ctx
// asks the command to stop, and so does a failed write to stdout or stderr.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, info.Main.Version)
	}
	root := newRootCommand(version)
	root.SetArgs(asPlugin(root, filepath.Base(os.Args[0]), args))
	err := executeWatchingOutput(ctx, root, stdout, stderr)
	if err == nil {
		return 0
	}
	if code, said := errors.AsType[exitCode](err); said {
		return int(code)
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = lb.Printable(line)
	}
	fmt.Fprintln(stderr, "Error:", strings.Join(lines, "\n"))
	return int(exitError)
}

func newRootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "lbhealth",
		Short: "Tune and guard the Octavia health monitors in front of Kubernetes API servers",
		Long: `lbhealth tunes and guards the Octavia health monitors in front of Kubernetes API servers.

Exit codes: 0 done, 1 an error, 2 not as wanted.`,
		Version:      fmt.Sprint(version, " ", runtime.Version(), " ", platform),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: refuseHugeDurations,
	}
	root.SetVersionTemplate("lbhealth {{.Version}}\n")
	groupFlagsInHelp(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		// A profile, like the config, may be all that says "observe".
		refusingBlankFlags(newApplyCommand(), append(choosingFlags, "profile")...),
		refusingBlankFlags(newRunCommand(version), "config", "profile"),
		refusingBlankFlags(newRestoreCommand(), choosingFlags...),
		newComputeCommand(), newPlanCommand(), newStatusCommand(),
		newCheckCommand(), newDoctorCommand(), newHistoryCommand(),
		refusingBlankFlags(newDrainCommand(), "kubeconfig", "context", "namespace"),
		newAgentCommand(), newConfigCommand(), newVersionCommand(version),
	)
	return root
}

// asPlugin heeds the two names under which kubectl runs a plugin, and returns the arguments to go on with.
func asPlugin(root *cobra.Command, program string, args []string) []string {
	switch program {
	case "kubectl-lbhealth":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lbhealth"}
	case "kubectl_complete-lbhealth":
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return args
}

func newVersionCommand(version string) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output.structured() {
				return output.write(cmd.OutOrStdout(), map[string]string{"version": version, "goVersion": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "lbhealth", cmd.Root().Version)
			return err
		},
	}
	output.bind(cmd)
	return cmd
}
