package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// A verdict gathers how one setting fares with every provider and profile that leaves it in force.
type verdict struct {
	suitsSome bool
	refusals  []string
}

// checkProviders tries every provider with every profile. A value that no
// provider can honour is an error. One that suits some is only a warning, since
// most clouds have a single provider and the file cannot know which.
func (p *parser) checkProviders(c *Config) {
	names := slices.AppendSeq([]string{string(lb.Amphora), string(lb.OVN)}, maps.Keys(c.providers))
	slices.Sort(names)
	profiles := []layer{nil}
	for _, name := range c.Profiles() {
		profiles = append(profiles, c.profiles[name])
	}

	verdicts := map[*setting]*verdict{}
	var order []*setting
	for _, name := range slices.Compact(names) {
		if c.model(name) == "" {
			continue
		}
		for _, profile := range profiles {
			policy, winners := c.merge(name, profile)
			for _, result := range tryPolicy(policy) {
				s := winners[result.Key]
				if s == nil || s.origin == originBuiltin {
					continue
				}
				if verdicts[s] == nil {
					verdicts[s], order = &verdict{}, append(order, s)
				}
				if v := verdicts[s]; result.Err == nil {
					v.suitsSome = true
				} else if !slices.Contains(v.refusals, result.Err.Error()) {
					v.refusals = append(v.refusals, result.Err.Error())
				}
			}
		}
	}

	for _, s := range order {
		for _, refusal := range verdicts[s].refusals {
			if verdicts[s].suitsSome {
				c.warnings = append(c.warnings, fmt.Sprintf("%s: %s: %s", s.origin, s.path, refusal))
			} else {
				p.fail(s.line, s.path, "%s", refusal)
			}
		}
	}
}

// tryPolicy returns each key in force that a provider could refuse, with a nil error if it does not.
func tryPolicy(p lb.Policy) []tuning.Obstacle {
	results := []tuning.Obstacle{{Key: keyProbe}, {Key: keyPoolAlgorithm, Err: checkAlgorithm(p)}}
	if p.Timing == nil {
		results = append(results, tuning.Obstacle{Key: keyDetectWithin}, tuning.Obstacle{Key: keyReadmitWithin})
	}
	for _, o := range tuning.Obstacles(p, 0) {
		results[slices.IndexFunc(results, func(r tuning.Obstacle) bool { return r.Key == o.Key })] = o
	}
	return results
}

func checkAlgorithm(p lb.Policy) error {
	offered, known := poolAlgorithms[p.Model]
	if !known || p.PoolAlgorithm == "" || slices.Contains(offered, p.PoolAlgorithm) {
		return nil
	}
	return fmt.Errorf("%s cannot do %s; use %s", p.Model, p.PoolAlgorithm, oneOf(offered))
}
