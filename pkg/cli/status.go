package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lbhealth/lbhealth/pkg/engine"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

type statusCommand struct {
	reader
	watch, probeEndpoint, problemsOnly bool
	interval                           time.Duration
}

func newStatusCommand() *cobra.Command {
	var c statusCommand
	cmd := c.command("status", "Show where each cluster stands",
		`  lbhealth status -A --watch
  lbhealth status -A --problems
  lbhealth status my-cluster -n team-a`, c.run)
	c.bind(cmd)
	f := cmd.Flags()
	f.BoolVarP(&c.watch, "watch", "w", false, "keep showing the status as it changes")
	f.DurationVar(&c.interval, "interval", 10*time.Second, "time between readings with --watch")
	f.BoolVar(&c.probeEndpoint, "probe-endpoint", true, "send a few anonymous requests through each load balancer")
	f.BoolVar(&c.problemsOnly, "problems", false, "list only the clusters that need a look, the worst first")
	return cmd
}

func (c *statusCommand) run(cmd *cobra.Command) error {
	if c.interval < time.Second {
		return errors.New("--interval must be at least 1s")
	}
	if c.watch {
		return c.repeat(cmd.Context(), cmd.OutOrStdout())
	}
	return c.print(cmd.Context(), cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()))
}

// detailed reports whether the clusters were named.
func (c *statusCommand) detailed() bool {
	return len(c.targets.names) > 0 || c.targets.loadBalancer != ""
}

func isTerminal(w io.Writer) bool {
	if watched, ok := w.(*watchedWriter); ok {
		w = watched.Writer
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// repeat redraws a terminal, and elsewhere prints each status that differs from the last.
func (c *statusCommand) repeat(ctx context.Context, w io.Writer) error {
	terminal := isTerminal(w) && !c.output.structured()
	for last := ""; ; {
		var screen bytes.Buffer
		err := c.print(ctx, &screen, terminal)
		if ctx.Err() != nil {
			break
		}
		if _, said := errors.AsType[exitCode](err); err != nil && !said {
			// What was on the screen is no longer known to be true.
			if message := lb.Printable(err.Error()); c.output.structured() {
				_ = c.output.write(&screen, map[string]string{"error": message}) // a buffer takes anything
			} else {
				fmt.Fprintln(&screen, "Error:", message)
			}
		}
		text := screen.String()
		if c.output == "yaml" {
			text = "---\n" + text
		}
		if terminal {
			text = "\x1b[H\x1b[2J" + time.Now().Format(time.TimeOnly) + "\n\n" + text
		}
		if text != last {
			if _, err := io.WriteString(w, text); err != nil {
				return err
			}
		}
		if last = text; !engine.Sleep(ctx, c.interval) {
			break
		}
	}
	return nil //nolint:nilerr // an interrupt is how a watch ends
}

func (c *statusCommand) print(ctx context.Context, w io.Writer, terminal bool) error {
	all, err := c.readAll(ctx)
	if err != nil {
		return err
	}
	shown := all
	if c.problemsOnly {
		shown = slices.DeleteFunc(slices.Clone(all), func(s status) bool { return s.severity() == fine })
		slices.SortStableFunc(shown, func(a, b status) int { return cmp.Compare(b.severity(), a.severity()) })
	}
	if c.output.structured() {
		err = c.output.write(w, map[string]any{"results": shown})
	} else {
		err = c.printText(w, all, shown, terminal && os.Getenv("NO_COLOR") == "")
	}
	if err == nil && slices.ContainsFunc(all, func(s status) bool { return s.failed }) {
		return exitError
	}
	return err
}

func (c *statusCommand) printText(w io.Writer, all, shown []status, coloured bool) error {
	var err error
	switch {
	case len(shown) > 0:
		err = c.printFleet(w, shown, coloured)
	case len(all) > 0 && !c.noHeaders:
		fmt.Fprintf(w, "No problems in %s.\n", counted(len(all), "cluster"))
	}
	switch {
	case c.noHeaders:
	case c.detailed():
		for _, s := range shown {
			err = cmp.Or(err, s.printDetail(w))
		}
	default:
		c.printProblems(w, shown)
	}
	var sources []source
	for _, s := range all {
		sources = append(sources, s.Source)
	}
	c.printSources(w, sources)
	return err
}
