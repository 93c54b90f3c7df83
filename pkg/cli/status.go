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
	job
	watch, probeEndpoint bool
	interval             time.Duration
}

func newStatusCommand() *cobra.Command {
	var c statusCommand
	cmd := c.command("status", "Show where each cluster stands",
		`  lbhealth status -A --watch
  lbhealth status my-cluster -n team-a`, c.run)
	f := cmd.Flags()
	f.BoolVarP(&c.watch, "watch", "w", false, "keep showing the status as it changes")
	f.DurationVar(&c.interval, "interval", 10*time.Second, "time between readings with --watch")
	f.BoolVar(&c.probeEndpoint, "probe-endpoint", true, "send a few anonymous requests through each load balancer")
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

// detailed reports whether one cluster was named.
func (c *statusCommand) detailed() bool {
	return c.targets.filter.Name != "" || c.targets.loadBalancer != ""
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
	terminal := isTerminal(w) && !c.output.json()
	for last := ""; ; {
		var screen bytes.Buffer
		err := c.print(ctx, &screen, terminal)
		if ctx.Err() != nil {
			break
		}
		if _, said := errors.AsType[exitCode](err); err != nil && !said {
			// What was on the screen is no longer known to be true.
			if message := lb.Printable(err.Error()); c.output.json() {
				_ = writeJSON(&screen, map[string]string{"error": message}) // a buffer takes anything
			} else {
				fmt.Fprintln(&screen, "Error:", message)
			}
		}
		text := screen.String()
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
	statuses, err := c.read(ctx)
	if err != nil {
		return err
	}
	if c.output.json() {
		err = writeJSON(w, map[string]any{"results": statuses})
	} else if len(statuses) > 0 {
		err = printFleet(w, statuses, terminal && os.Getenv("NO_COLOR") == "")
		if c.detailed() {
			err = cmp.Or(err, statuses[0].printDetail(w))
		} else {
			printProblems(w, statuses)
		}
	}
	if err == nil && slices.ContainsFunc(statuses, func(s status) bool { return s.failed }) {
		return exitError
	}
	return err
}
