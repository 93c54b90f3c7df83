package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

func printSideBySide(w io.Writer, before, after outage) {
	const row, step = "   %-9s %-29s %s\n", 2 * time.Second
	fmt.Fprint(w, "\nFailed requests (x) and served ones (.), from the moment that the server broke:\n\n")
	fmt.Fprintf(w, row, "", "before: "+before.monitor, "after: "+after.monitor)
	for from := time.Duration(0); from < outageLength; from += step {
		fmt.Fprintf(w, row, from, before.strip(from, from+step), after.strip(from, from+step))
	}
	fmt.Fprintf(w, row, "failed", before.total(), after.total())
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

var recoveries = []struct{ metric, meaning string }{
	{"lbhealth_endpoint_recovery_duration_seconds", "first failed request until requests succeeded steadily"},
	{"lbhealth_member_recovery_duration_seconds", "the member's ejection until its return"},
}

// printRecovery waits for the controller to see each recovery, and prints the time that it measured.
func printRecovery(ctx context.Context, metricsAddress string) error {
	fmt.Print("\nThe server is mended. Recovery times, from the metrics of lbhealth run:\n\n")
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, r := range recoveries {
		var metrics binary.Metrics
		err := cloudapi.Poll(ctx, r.metric, func() (_ bool, err error) {
			metrics, err = binary.Scrape(ctx, metricsAddress)
			return metrics.Sum(r.metric+"_count") > 0, err
		})
		if err != nil {
			return err
		}
		fmt.Printf("   %4.1fs  %s\n          (%s)\n", metrics.Sum(r.metric+"_sum")/metrics.Sum(r.metric+"_count"), r.meaning, r.metric)
	}
	return nil
}
