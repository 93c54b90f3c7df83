package main

import (
	"fmt"
	"maps"
	"slices"
)

// pollShare is the least part of one poll a second that the members must get. A watch that skipped polls would look cheap.
const pollShare = 0.95

// restRows judge what the controller uses at rest.
func (r *report) restRows(f figures) []row {
	rest, allowed, chart := f.Rest, budgetFor(f.Clusters, r.Watch), r.chart
	rows := []row{
		{"Writes at rest", "0", rest.Writes.String(), rest.Writes == writeCount{}},
		{"Memory at rest", fmt.Sprintf("<= %g MiB", allowed.memoryMiB), fmt.Sprintf("%.0f MiB", rest.ResidentMiB), rest.ResidentMiB <= allowed.memoryMiB},
		{
			"CPU at rest", fmt.Sprintf("<= %g cores", allowed.cores),
			fmt.Sprintf("%.3f cores; the stand-ins took %.3f", rest.Cores, rest.StandInCores), rest.Cores <= allowed.cores,
		},
		{"Peak memory, against the chart's limit", fmt.Sprintf("<= %g MiB", chart.limitMiB), fmt.Sprintf("%.0f MiB", f.PeakMiB), f.PeakMiB <= chart.limitMiB},
	}
	if f.Clusters <= smallFleet {
		used := budget{rest.ResidentMiB, rest.Cores}
		rows = append(rows, row{"At rest, against the chart's requests", "<= " + chart.requests.String(), used.String(), used.within(chart.requests)})
	}
	return append(rows, r.watchRows(f)...)
}

func (r *report) watchRows(f figures) []row {
	w, members := f.Rest.Watch, f.Clusters*membersEach
	polls := fmt.Sprintf("%.0f/s", w.PollsPerSecond)
	if !r.Watch {
		return []row{{"Polls of members, with the watch off", "0", polls, w.PollsPerSecond == 0}}
	}
	leastPolls := pollShare * float64(members)
	return []row{
		{"Members watched", fmt.Sprint(members), fmt.Sprint(w.Members), w.Members == members},
		{"Polls of members", fmt.Sprintf(">= %.0f/s", leastPolls), polls, w.PollsPerSecond >= leastPolls},
		{"Late ticks of the watch at rest", "0", fmt.Sprint(w.LateTicks), w.LateTicks == 0},
		{"Healthy members set aside", "0", fmt.Sprint(w.SetAside), w.SetAside == 0},
	}
}

// cloudRows judge what the restart and the rest asked of the clouds.
func (f figures) cloudRows() []row {
	rest, allowed := f.Rest, float64(f.Clusters)/10/10
	requests := rest.RequestsPerSecond + rest.ResyncPerSecond
	tokens := slices.Collect(maps.Values(f.Tokens))
	return []row{{
		"Octavia requests at rest", fmt.Sprintf("<= %g/s", allowed),
		fmt.Sprintf("%.1f/s: %.1f counted, %.1f for resyncs", requests, rest.RequestsPerSecond, rest.ResyncPerSecond), requests <= allowed,
	}, {
		"Keystone tokens in two lifetimes", "2 a credential",
		fmt.Sprintf("%d to %d, for %d credentials", slices.Min(tokens), slices.Max(tokens), len(tokens)), slices.Max(tokens) <= 2,
	}}
}
