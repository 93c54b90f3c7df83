package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

func printSideBySide(w io.Writer, before, after outage) {
	const row, step = "   %-9s %-29s %s\n", 2 * time.Second
	fmt.Fprint(w, "\nFailed requests (x) and served ones (.), from the moment that the server broke:\n\n")
	fmt.Fprintf(w, row, "", "before: "+before.monitor, "after: "+after.monitor)
	for from := time.Duration(0); from < outageLength; from += step {
		fmt.Fprintf(w, row, from, before.strip(from, from+step), after.strip(from, from+step))
	}
	fmt.Fprintf(w, row, "failed", before.total(), after.total())

	fmt.Fprint(w, "\nHow long the bad server stayed in rotation:\n\n")
	fmt.Fprintf(w, row, "", "before", "after")
	fmt.Fprintf(w, row, "clients", seconds(before.untilLastFailure()), seconds(after.untilLastFailure()))
	fmt.Fprintf(w, row, "lbhealth", seconds(before.inRotation), seconds(after.inRotation))
	fmt.Fprintf(w, "\n   The clients' time ends with their last failed request. lbhealth's is its metric\n   %s.\n", inRotationMetric)
}

func seconds(n float64) string { return fmt.Sprintf("%.1fs", n) }

// untilLastFailure is in seconds from the fault.
func (o outage) untilLastFailure() float64 {
	failures := o.requests.Failures()
	if len(failures) == 0 {
		return 0
	}
	return failures[len(failures)-1].Start.Sub(o.start).Seconds()
}

// strip draws one character for each request that started in this part of the outage.
func (o outage) strip(from, to time.Duration) string {
	var strip strings.Builder
	for _, request := range o.requests.Between(o.start.Add(from), o.start.Add(to)) {
		if request.Failed() {
			strip.WriteByte('x')
		} else {
			strip.WriteByte('.')
		}
	}
	return strip.String()
}

func (o outage) total() string {
	return fmt.Sprintf("%d of %d", len(o.requests.Failures()), len(o.requests))
}

var recoveries = []struct{ kind, meaning string }{
	{"endpoint", "first failed request until requests succeeded steadily"},
	{"member", "the server's failure until it was well again"},
}

// printRecovery waits for the controller to see each recovery, and prints the time that it measured.
func printRecovery(ctx context.Context, c *controller) error {
	const metric = "lbhealth_last_recovery_duration_seconds"
	fmt.Printf("\nThe server is mended. Recovery times of the second fault, from\n%s:\n\n", metric)
	for _, r := range recoveries {
		took, err := c.measured(ctx, metric, fmt.Sprintf("kind=%q", r.kind))
		if err != nil {
			return err
		}
		fmt.Printf("   %-9s %5s  %s\n", r.kind, seconds(took), r.meaning)
	}
	return nil
}
