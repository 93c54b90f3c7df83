// Command lbhealth tunes and guards the Octavia health monitors in front of Kubernetes API servers.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/lbhealth/lbhealth/pkg/cli"
)

// version is set by the linker.
var version string

func main() {
	// SIGPIPE would kill us in mid-swap, and cannot be the request to stop, as sockets raise it too.
	// Ignoring it makes a write to a closed pipe fail, which cli.Run takes as that request.
	signal.Ignore(syscall.SIGPIPE)

	// The first interrupt lets a swap or a trial end. A second one kills, which the next run repairs.
	interrupted, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(interrupted, stopListening)

	os.Exit(cli.Run(untilHangUp(interrupted), version, os.Args[1:], os.Stdout, os.Stderr))
}

// untilHangUp returns a context that SIGHUP ends too.
func untilHangUp(ctx context.Context) context.Context {
	if signal.Ignored(syscall.SIGHUP) {
		return ctx // under nohup, whose wish listening would undo
	}
	// We never stop listening: a closing terminal can send SIGHUP twice, and the second must not kill.
	ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx
}
