package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The page may be light or dark, so there is no background, and every colour is a mid-tone.
const ink = "#78828e"

var (
	columns = []struct{ contender, heading, colour string }{
		{capo, "CAPO's default", "#e0524d"},
		{openShift, "OpenShift's guidance", "#c08410"},
		{ours, "lbhealth", "#2f8fe0"},
		{oursOnTCP, "lbhealth, probe: tcp", "#2a9d8f"},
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

type canvas struct{ bytes.Buffer }

func (c *canvas) text(x, y float64, size int, colour, more, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" font-size="%d" fill="%s" %s>%s</text>`+"\n", x, y, size, colour, more, html.EscapeString(text))
}

func (c *canvas) rect(x, y, width, height float64, colour string, opacity float64) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" fill-opacity="%g"/>`+"\n", x, y, width, height, colour, opacity)
}

const (
	bold     = `font-weight="bold"`
	centred  = `text-anchor="middle"`
	rightEnd = `text-anchor="end"`
)

// chart draws failed requests over time: a row for each scenario, a column for each load balancer.
func chart(r *results) []byte {
	rows := slices.DeleteFunc(slices.Clone(charted), func(name string) bool { return len(r.trials(name)) == 0 })
	const title = "Failed requests on new connections"
	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif">`+"\n<title>%s</title>\n",
		chartWidth, chartTop+len(rows)*rowHeight, title)
	c.text(chartLeft, 22, 17, ink, bold, title)
	c.text(chartLeft, 41, 12, ink, "", fmt.Sprintf("Share of requests that failed, by seconds since the scenario began. %d requests a second, no retries. Counts are totals.", r.Rate))
	for i, column := range columns {
		c.text(panelX(i), 72, 15, column.colour, bold, column.heading)
		// The timings are the last word. With the probe they would not fit on one line.
		monitor := r.monitor(column.contender)
		split := strings.LastIndex(monitor, " ") + 1
		c.text(panelX(i), 89, 12, ink, "", monitor[:split])
		c.text(panelX(i), 104, 12, ink, "", monitor[split:])
	}
	for i, name := range rows {
		c.row(r, name, float64(chartTop+i*rowHeight))
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func panelX(column int) float64 { return float64(chartLeft + column*(panelWidth+panelGap)) }

func (c *canvas) row(r *results, scenario string, top float64) {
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
	c.text(chartLeft, top+14, 13, ink, bold, r.heading(scenario))
	c.text(chartLeft-6, base+3, 11, ink, rightEnd, "0")
	c.text(chartLeft-6, base-panelHeight+8, 11, ink, rightEnd, fmt.Sprintf("%.0f%%", 100*scale))
	for i, column := range columns {
		x, width := panelX(i), panelWidth*barSeconds/span
		c.rect(x, base-panelHeight, panelWidth, panelHeight, ink, 0.1)
		for bar, share := range shares[i] {
			if height := panelHeight * share / scale; height > 0 {
				c.rect(x+float64(bar)*width, base-height, width-0.7, height, column.colour, 1)
			}
		}
		c.rect(x, base, panelWidth, 1, ink, 1)
		for s := 0.0; s < span; s += tick {
			c.rect(x+panelWidth*s/span, base, 1, 4, ink, 1)
			c.text(x+panelWidth*s/span, base+16, 11, ink, centred, number(s))
		}
		c.text(x+panelWidth, base+16, 11, ink, rightEnd, number(span)+" s")
		c.text(x+panelWidth, base-panelHeight-5, 14, column.colour, bold+" "+rightEnd, number(failed.figure(trials, column.contender))+" failed")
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
