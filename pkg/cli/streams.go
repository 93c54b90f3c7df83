package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
)

// executeWatchingOutput runs the command. The first failed write to its output asks it to stop,
// and becomes its error. So no command, nor cobra's help, has to check its own writes.
func executeWatchingOutput(ctx context.Context, root *cobra.Command, stdout, stderr io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var firstFailure atomic.Pointer[error]
	fail := func(stream string, err error) {
		firstFailure.CompareAndSwap(nil, new(fmt.Errorf("cannot write to %s: %w", stream, err)))
		stop()
	}
	root.SetOut(&watchedWriter{stdout, func(err error) { fail("standard output", err) }})
	root.SetErr(&watchedWriter{stderr, func(err error) {
		// A log on a full disk does not mean that the user has gone, and must not take the controller down.
		if !errors.Is(err, syscall.ENOSPC) {
			fail("standard error", err)
		}
	}})
	err := root.ExecuteContext(ctx)
	if failure := firstFailure.Load(); failure != nil {
		return *failure
	}
	return err
}

// watchedWriter reports each write that fails.
type watchedWriter struct {
	io.Writer
	failed func(error)
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.failed(err)
	}
	return n, err
}
