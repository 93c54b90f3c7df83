package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// The contenders.
const (
	capo         = "CAPO"
	openShift    = "OpenShift"
	ours         = "lbhealth"
	oursOnTCP    = "lbhealth on TCP"
	timingsAlone = "timings alone"
)

// contender is one way to monitor the members.
type contender struct {
	name string
	// monitor overrides CAPO's default at creation.
	monitor cloudapi.Object
	// The controller tunes a managed load balancer, and only measures an observed one.
	managed, observed bool
	// annotations go on the OpenStackCluster.
	annotations map[string]string
	// profile is the YAML of the profile that its annotation names, unless that is built in.
	profile string
}

const profileAnnotation = "lbhealth/profile"

var (
	observedCAPO = contender{name: capo, observed: true, annotations: map[string]string{"lbhealth/mode": "observe"}}

	amphoraContenders = []contender{
		observedCAPO,
		{name: openShift, monitor: cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "delay": 10, "timeout": 10, "max_retries_down": 2, "max_retries": 2}},
		{name: ours, managed: true},
		{name: oursOnTCP, managed: true, annotations: map[string]string{"lbhealth/probe": "tcp"}},
	}
	ovnContenders = []contender{
		observedCAPO,
		{name: timingsAlone, managed: true},
		{name: ours, managed: true, annotations: map[string]string{profileAnnotation: "both"}, profile: "{ejectOutliers: true, drain: true}"},
	}
)

// withCandidates adds to a suite's contenders. It sets no member aside under timings, since those ask what a monitor can do alone.
func (s suite) withCandidates(candidates string) ([]contender, error) {
	all := slices.Clone(s.contenders)
	for name := range strings.FieldsFuncSeq(candidates, func(r rune) bool { return r == ',' }) {
		if slices.ContainsFunc(all, func(c contender) bool { return c.name == name }) {
			return nil, fmt.Errorf("-candidates: %s is already in the run", name)
		}
		c := contender{name: name, managed: true, annotations: map[string]string{profileAnnotation: strings.ReplaceAll(name, "/", "-")}}
		if !slices.Contains(config.Default().Profiles(), name) {
			t := &lb.Timing{}
			if _, err := fmt.Sscanf(name, "%d/%d/%d/%d", &t.Delay, &t.Timeout, &t.MaxRetriesDown, &t.MaxRetries); err != nil || t.String() != name {
				return nil, fmt.Errorf("-candidates: %q is neither a built-in profile nor delay/timeout/down/up", name)
			}
			c.profile = fmt.Sprintf("{ejectOutliers: false, timings: {delay: %d, timeout: %d, maxRetriesDown: %d, maxRetries: %d}}",
				t.Delay, t.Timeout, t.MaxRetriesDown, t.MaxRetries)
		}
		all = append(all, c)
	}
	_, err := config.Parse("-candidates", configFor(all))
	return all, err
}

func configFor(contenders []contender) []byte {
	text := []byte("profiles:\n")
	for _, c := range contenders {
		if c.profile != "" {
			text = fmt.Appendf(text, "  %s: %s\n", c.annotations[profileAnnotation], c.profile)
		}
	}
	return text
}
