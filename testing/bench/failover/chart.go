package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/testing/bench/svg"
)

var (
	columns = []struct{ contender, heading, colour string }{
		{capo, "CAPO's default", svg.Red},
		{openShift, "OpenShift's guidance", svg.Amber},
		{ours, "lbhealth", svg.Blue},
		{oursOnTCP, "lbhealth, probe: tcp", svg.Green},
	}
	// The hardened start and the lone server are left out: their monitors are not those in the columns' headings.
	charted = []string{"replace", "restart", "etcd-lost", "frozen", "shared-fault", "hardening"}
)

const (
	chartWidth, chartTop    = 900, 119
	chartLeft, panelGap     = 44, 20
	panelWidth, panelHeight = 195, 60
	rowHeight               = 124
	barSeconds              = 3.0
	// fullScale is a panel's height, as a share of the requests. One bad member of three fails a third.
	fullScale = 0.4
)

// chart draws failed requests over time: a row for each scenario, a column for each load balancer.
func chart(r *results) []byte {
	rows := slices.DeleteFunc(slices.Clone(charted), func(name string) bool { return len(r.trials(name)) == 0 })
	const title = "Failed requests on new connections"
	c := svg.New(chartWidth, chartTop+len(rows)*rowHeight, title)
	c.Text(chartLeft, 22, 17, svg.Ink, svg.Bold, title)
	c.Text(chartLeft, 41, 12, svg.Ink, "", fmt.Sprintf("Share of requests that failed, by seconds since the scenario began. %d requests a second, no retries. Counts are totals.", r.Rate))
	for i, column := range columns {
		c.Text(panelX(i), 72, 15, column.colour, svg.Bold, column.heading)
		// The timings are the last word. With the probe they would not fit on one line.
		monitor := r.monitor(column.contender)
		split := strings.LastIndex(monitor, " ") + 1
		c.Text(panelX(i), 89, 12, svg.Ink, "", monitor[:split])
		c.Text(panelX(i), 104, 12, svg.Ink, "", monitor[split:])
	}
	for i, name := range rows {
		drawRow(c, r, name, float64(chartTop+i*rowHeight))
	}
	return c.Bytes()
}

func panelX(column int) float64 { return float64(chartLeft + column*(panelWidth+panelGap)) }

func drawRow(c *svg.Canvas, r *results, scenario string, top float64) {
	trials := r.trials(scenario)
	longest := barSeconds
	for _, t := range trials {
		longest = max(longest, t.Seconds)
	}
	tick := 15 * math.Ceil(longest/60) // four at most
	span := math.Ceil(longest/tick) * tick
	shares, scale := make([][]float64, len(columns)), fullScale
	for i, column := range columns {
		shares[i] = failedShares(trials, column.contender, span, r.Rate)
		scale = max(scale, math.Ceil(slices.Max(shares[i])*10-1e-9)/10)
	}
	base := top + 38 + panelHeight
	c.Text(chartLeft, top+14, 13, svg.Ink, svg.Bold, r.heading(scenario))
	c.Text(chartLeft-6, base+3, 11, svg.Ink, svg.RightEnd, "0")
	c.Text(chartLeft-6, base-panelHeight+8, 11, svg.Ink, svg.RightEnd, fmt.Sprintf("%.0f%%", 100*scale))
	for i, column := range columns {
		x, width := panelX(i), panelWidth*barSeconds/span
		c.Rect(x, base-panelHeight, panelWidth, panelHeight, svg.Ink, 0.1)
		for bar, share := range shares[i] {
			if height := panelHeight * share / scale; height > 0 {
				c.Rect(x+float64(bar)*width, base-height, width-0.7, height, column.colour, 1)
			}
		}
		c.Rect(x, base, panelWidth, 1, svg.Ink, 1)
		for s := 0.0; s < span; s += tick {
			c.Rect(x+panelWidth*s/span, base, 1, 4, svg.Ink, 1)
			c.Text(x+panelWidth*s/span, base+16, 11, svg.Ink, svg.Centred, number(s))
		}
		c.Text(x+panelWidth, base+16, 11, svg.Ink, svg.RightEnd, number(span)+" s")
		c.Text(x+panelWidth, base-panelHeight-5, 14, column.colour, svg.Bold+" "+svg.RightEnd, number(failed.figure(trials, column.contender))+" failed")
	}
}

// failedShares returns, for each bar, the share of the requests sent in it that failed.
func failedShares(trials []trial, contender string, span float64, rate int) []float64 {
	shares := make([]float64, int(span/barSeconds))
	for _, t := range trials {
		for _, f := range t.Outcomes[contender].Failures {
			bar := min(max(int(f.At/barSeconds), 0), len(shares)-1)
			shares[bar] += 1 / (barSeconds * float64(rate*len(trials)))
		}
	}
	return shares
}
