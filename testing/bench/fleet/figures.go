package main

import "slices"

// figures is what was measured on one fleet.
type figures struct {
	Clusters int `json:"clusters"`
	// PeakMiB is the most memory that the controller had in any phase.
	PeakMiB float64 `json:"peakMiB"`
	// LoadAverage is the machine's, at the end of each phase.
	LoadAverage map[string]float64 `json:"loadAverage"`

	Converge struct {
		MaxTrials          int        `json:"maxTrials"`
		CloudQPS           int        `json:"cloudQPS"`
		Seconds            float64    `json:"seconds"`
		SlotSeconds        float64    `json:"medianTrialSlotSeconds"`
		RequestsPerCluster float64    `json:"requestsPerCluster"`
		Writes             writeCount `json:"writes"`
		PeakMiB            float64    `json:"peakMiB"`
		CPUSeconds         float64    `json:"cpuSeconds"`
		// These two are not measured: they are the least time that each default limit allows.
		CalculatedByTrials float64 `json:"calculatedSecondsAtDefaultTrials"`
		CalculatedByRate   float64 `json:"calculatedSecondsAtDefaultQPS"`
	} `json:"converge,omitzero"`

	Restart struct {
		Seconds            float64    `json:"seconds"`
		BusiestSecond      int        `json:"mostRequestsToACloudInASecond"`
		RequestsPerReading float64    `json:"requestsPerReading"`
		Writes             writeCount `json:"writes"`
		// Stopped counts the status objects that the last process left saying so. Each has to be written once.
		Stopped int `json:"stoppedObjects"`
	} `json:"restart,omitzero"`

	Rest struct {
		Seconds           float64    `json:"seconds"`
		RequestsPerSecond float64    `json:"requestsPerSecond"`
		ResyncPerSecond   float64    `json:"calculatedResyncRequestsPerSecond"`
		Writes            writeCount `json:"writes"`
		Cores             float64    `json:"cores"`
		ResidentMiB       float64    `json:"mostResidentMiB"`
		PeakMiB           float64    `json:"peakMiBSinceRestart"`
		// StandInCores is what the benchmark itself took: the endpoints, the clouds and CAPO.
		StandInCores float64      `json:"standInCores"`
		Watch        watchFigures `json:"watch"`
	} `json:"rest"`

	// Tokens counts the logins of the restart and the rest, by project.
	Tokens map[string]int `json:"tokensInTwoLifetimes"`

	Idle    reactions `json:"idle,omitzero"`
	Hang    reactions `json:"hang,omitzero"`
	RollOut reactions `json:"rollOut,omitzero"`
}

// watchFigures is what the member watch did at rest.
type watchFigures struct {
	Members int `json:"membersWatched"`
	// PollsPerSecond is counted by the servers.
	PollsPerSecond float64 `json:"pollsPerSecond"`
	LateTicks      int     `json:"lateTicks"`
	// SetAside counts from the controller's start.
	SetAside int `json:"membersSetAside"`
}

type writeCount struct {
	Octavia    int `json:"octavia"`
	Kubernetes int `json:"kubernetes"`
}

// reactions holds one sample for each cluster tried.
type reactions struct {
	Metrics  []float64 `json:"failureToMetricsSeconds"`
	FailOpen []float64 `json:"failOpenSeconds"`
	Serving  []float64 `json:"failureToServingSeconds"`
	Drain    []float64 `json:"drainSeconds"`
	// RequestsPerSecond is what each of the clouds tried got meanwhile.
	RequestsPerSecond []float64 `json:"requestsPerSecond"`
}

// outageFigures is what was measured in one outage scenario.
type outageFigures struct {
	Scenario      string  `json:"scenario"`
	Clusters      int     `json:"clusters"`
	TargetSeconds float64 `json:"targetSeconds"`
	// LoadAverage is the machine's, at the end.
	LoadAverage float64 `json:"loadAverage"`
	// Failed counts the pools whose members all failed their checks, and Emptied those of them that ran out of members.
	Failed  int `json:"poolsFailed"`
	Emptied int `json:"poolsEmptied"`

	LongestEmpty    span `json:"longestEmpty"`
	MedianEmpty     span `json:"medianEmpty"`
	LongestUntilTCP span `json:"longestUntilTCP"`
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
