package main

import (
	"fmt"
	"slices"

	"github.com/lbhealth/lbhealth/testing/bench/svg"
)

const (
	chartWidth, chartTop = 820, 48
	barLeft, longestBar  = 190, 400
	barStep, groupGap    = 17, 10
)

var headings = map[string]string{capoAlone: "CAPO alone", withoutAgent: "With the controller", withAgent: "With the node agent too"}

// chart draws a bar for each replacement of a machine, grouped by contender. It returns nil if there was none.
func (r *results) chart() []byte {
	replacements := slices.DeleteFunc(slices.Clone(r.Outcomes), func(o outcome) bool { return o.Scenario != replace })
	if len(replacements) == 0 {
		return nil
	}
	longest, groups := 0.0, map[string]bool{}
	for _, o := range replacements {
		longest, groups[o.Contender] = max(longest, o.LeaseGap), true
	}
	const title = "Longest time that a worker could not renew its lease"
	c := svg.New(chartWidth, chartTop+len(replacements)*barStep+len(groups)*groupGap, title)
	c.Text(0, 17, 16, svg.Ink, svg.Bold, title)
	c.Text(0, 35, 12, svg.Ink, "", "One bar for each control-plane machine that was replaced. With no fault, a lease is renewed every 10 s.")
	y := float64(chartTop - groupGap)
	for i, o := range replacements {
		if i == 0 || o.Contender != replacements[i-1].Contender {
			y += groupGap
			c.Text(0, y+12, 14, svg.Ink, svg.Bold, headings[o.Contender])
		}
		colour, label := svg.Blue, fmt.Sprintf("%.0f s", o.LeaseGap)
		if o.NotReady > 0 {
			colour, label = svg.Red, fmt.Sprintf("%s: %d of %d workers NotReady", label, o.NotReady, o.Workers)
		}
		width := longestBar * o.LeaseGap / longest
		c.Rect(barLeft, y, width, barStep-3, colour, 1)
		c.Text(barLeft+width+6, y+11, 12, colour, "", label)
		y += barStep
	}
	return c.Bytes()
}
