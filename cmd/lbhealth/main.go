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
	// The first signal lets a swap finish. A second one kills, which the next run repairs.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, version, os.Args[1:], os.Stdout, os.Stderr))
}
