package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/config"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// The contenders of every run.
const (
	capo      = "CAPO"
	openShift = "OpenShift"
	ours      = "lbhealth"
	oursOnTCP = "lbhealth on TCP"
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
	// timing defines a candidate's profile, unless that is built in.
	timing *lb.Timing
}

const profileAnnotation = "lbhealth/profile"

func parseContenders(candidates string) ([]contender, error) {
	all := []contender{
		{name: capo, observed: true, annotations: map[string]string{"lbhealth/mode": "observe"}},
		{name: openShift, monitor: cloudapi.Object{"type": "HTTPS", "url_path": "/readyz", "delay": 10, "timeout": 10, "max_retries_down": 2, "max_retries": 2}},
		{name: ours, managed: true},
		{name: oursOnTCP, managed: true, annotations: map[string]string{"lbhealth/probe": "tcp"}},
	}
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
			c.timing = t
		}
		all = append(all, c)
	}
	_, err := config.Parse("-candidates", configFor(all))
	return all, err
}

// configFor sets no member aside under timings, since those candidates ask what a monitor can do alone.
func configFor(contenders []contender) []byte {
	text := []byte("profiles:\n")
	for _, c := range contenders {
		if t := c.timing; t != nil {
			text = fmt.Appendf(text, "  %s: {ejectOutliers: false, timings: {delay: %d, timeout: %d, maxRetriesDown: %d, maxRetries: %d}}\n",
				c.annotations[profileAnnotation], t.Delay, t.Timeout, t.MaxRetriesDown, t.MaxRetries)
		}
	}
	return text
}
