package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// span is a length of time. If Unfinished, the scenario stopped first, and the true length is greater.
type span struct {
	Seconds    float64 `json:"seconds"`
	Unfinished bool    `json:"unfinished,omitempty"`
}

// longest is only a lower bound if any of the spans is.
func longest(spans []span) (most span) {
	for _, s := range spans {
		most = span{Seconds: max(most.Seconds, s.Seconds), Unfinished: most.Unfinished || s.Unfinished}
	}
	return most
}

// medianSpan is only a lower bound if any span up to the middle is, since that one could yet pass the middle.
func medianSpan(spans []span) span {
	sorted := slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.Seconds, b.Seconds) })
	var seconds []float64
	for _, s := range sorted {
		seconds = append(seconds, s.Seconds)
	}
	return span{Seconds: median(seconds), Unfinished: longest(sorted[:len(sorted)/2+1]).Unfinished}
}

func (s span) String() string {
	if s.Unfinished {
		return fmt.Sprintf("over %.0f s", math.Floor(s.Seconds))
	}
	return fmt.Sprintf("%.1f s", s.Seconds)
}
