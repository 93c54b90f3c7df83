package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// suite is the benchmark for one of Octavia's providers.
type suite struct {
	contenders []contender
	scenarios  []scenario
	targets    []target
}

var suites = map[lb.Model]suite{
	lb.Amphora: {amphoraContenders, amphoraScenarios, amphoraTargets},
	lb.OVN:     {ovnContenders, ovnScenarios, ovnTargets},
}

func (s suite) scenarioNames() (names []string) {
	for _, sc := range s.scenarios {
		names = append(names, sc.name)
	}
	return names
}

func (s suite) titleOf(name string) string {
	return s.scenarios[slices.Index(s.scenarioNames(), name)].title
}

// schedule lists the trials to play. Every run begins with a takeover, and repeats it only if the list
// names it or is empty. With repeats 0, each scenario has its own number.
func (s suite) schedule(list string, repeats int) (all []scenario, err error) {
	if repeats < 0 {
		return nil, errors.New("-repeats cannot be negative")
	}
	names := s.scenarioNames()
	if list != "" {
		names = strings.Split(list, ",")
	}
	for _, name := range names {
		if !slices.Contains(s.scenarioNames(), name) {
			return nil, fmt.Errorf("-scenario: %q is not one of %s", name, strings.Join(s.scenarioNames(), ", "))
		}
	}
	for _, sc := range s.scenarios {
		if slices.Contains(names, sc.name) {
			all = append(all, slices.Repeat([]scenario{sc}, cmp.Or(repeats, sc.repeats))...)
		} else if sc.name == takeover {
			all = append(all, sc)
		}
	}
	return all, nil
}
