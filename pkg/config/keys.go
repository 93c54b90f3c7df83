package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A key is all that this package knows of one setting.
type key struct {
	name string
	// builtin sets the value that holds without a config. It may go by the policy's model. If nil, that value is zero.
	builtin func(*lb.Policy)
	// read is nil for the two keys that the parser reads itself.
	read reader
	// show returns the value for people to read.
	show func(lb.Policy) any
	// isSwitch marks a key with which an operator holds lbhealth back. Its built-in value allows
	// the most, so one that is left empty, as by an unset variable, must not pass for "not set".
	isSwitch bool
	// isAnnotation is set if a cluster can also give it as lbhealth/NAME.
	isAnnotation bool
}

// The names that other code refers to. A new key needs none.
const (
	keyMode          = "mode"
	keyModel         = "model"
	keyProbe         = "probe"
	keyDetectWithin  = "detectWithin"
	keyReadmitWithin = "readmitWithin"
	keyShutdownDelay = "shutdownDelay"
	keyTimings       = "timings"
	keyPoolAlgorithm = "poolAlgorithm"
	keyEndpoint      = "endpoint"
)

// keys has a row for each setting. Tests fail until the manual, the example file and the JSON Schema have it too.
var keys = []key{
	{
		name: keyMode, isSwitch: true, isAnnotation: true,
		builtin: func(p *lb.Policy) { p.Mode = lb.Enforce },
		read:    reads(choice(lb.Enforce, lb.Observe, lb.Disable), func(p *lb.Policy, v lb.Mode) { p.Mode = v }),
		show:    func(p lb.Policy) any { return p.Mode },
	},
	{
		// Only a provider's section has it, and it is read first, since built-in values depend on it.
		name: keyModel,
		show: func(p lb.Policy) any { return p.Model },
	},
	{
		name: keyProbe, isSwitch: true, isAnnotation: true,
		builtin: func(p *lb.Policy) { p.Probe = lb.ProbeAuto },
		read:    reads(choice(lb.ProbeAuto, lb.ProbeHTTPS, lb.ProbeTCP), func(p *lb.Policy, v lb.ProbeChoice) { p.Probe = v }),
		show:    func(p lb.Policy) any { return p.Probe },
	},
	{
		name:    "path",
		builtin: func(p *lb.Policy) { p.Path = "/readyz" },
		read:    reads(urlPath, func(p *lb.Policy, v string) { p.Path = v }),
		show:    func(p lb.Policy) any { return p.Path },
	},
	{
		name:    "expectedCodes",
		builtin: func(p *lb.Policy) { p.ExpectedCodes = lb.DefaultCodes },
		read:    reads(expectedCodes, func(p *lb.Policy, v string) { p.ExpectedCodes = v }),
		show:    func(p lb.Policy) any { return p.ExpectedCodes },
	},
	{
		name: keyDetectWithin,
		builtin: func(p *lb.Policy) {
			p.DetectWithin = 20 * time.Second
			if p.Model == lb.OVN {
				// OVN never retries on another member, so each second to eject costs requests.
				p.DetectWithin = 6 * time.Second
			}
		},
		// Like readmitWithin, it brings the solver back after an earlier layer's timings.
		read: reads(duration, func(p *lb.Policy, v time.Duration) { p.DetectWithin, p.DetectionChosen, p.Timing = v, true, nil }),
		show: func(p lb.Policy) any { return p.DetectWithin },
	},
	{
		name:    keyReadmitWithin,
		builtin: func(p *lb.Policy) { p.ReadmitWithin = 10 * time.Second },
		read:    reads(duration, func(p *lb.Policy, v time.Duration) { p.ReadmitWithin, p.Timing = v, nil }),
		show:    func(p lb.Policy) any { return p.ReadmitWithin },
	},
	{
		name: keyShutdownDelay,
		read: reads(duration, func(p *lb.Policy, v time.Duration) { p.ShutdownDelay = &v }),
		show: func(p lb.Policy) any { return valueOr(p.ShutdownDelay, "unknown") },
	},
	{
		// It is a mapping, and each of its lines gets an error of its own.
		name: keyTimings,
		show: func(p lb.Policy) any { return valueOr(p.Timing, "solved") },
	},
	{
		name: keyPoolAlgorithm,
		read: reads(choice(slices.Concat(poolAlgorithms[lb.Amphora], poolAlgorithms[lb.OVN])...), func(p *lb.Policy, v string) { p.PoolAlgorithm = v }),
		show: func(p lb.Policy) any { return cmp.Or(p.PoolAlgorithm, "left alone") },
	},
	{
		name: "drain", isSwitch: true,
		// On amphora a member that we take out is a backup, so that cannot empty the pool.
		builtin: func(p *lb.Policy) { p.Drain = p.Model == lb.Amphora },
		read:    reads(boolean, func(p *lb.Policy, v bool) { p.Drain = v }),
		show:    func(p lb.Policy) any { return p.Drain },
	},
	{
		name: "ejectOutliers", isSwitch: true,
		builtin: func(p *lb.Policy) { p.EjectOutliers = p.Model == lb.Amphora },
		read:    reads(boolean, func(p *lb.Policy, v bool) { p.EjectOutliers = v }),
		show:    func(p lb.Policy) any { return p.EjectOutliers },
	},
	{
		// The file has a pattern. The annotation of this name has one cluster's address, and a reader of its own.
		name: keyEndpoint,
		read: reads(endpointPattern, func(p *lb.Policy, v string) { p.Endpoint = v }),
		show: func(p lb.Policy) any { return cmp.Or(p.Endpoint, "the cluster's own") },
	},
	{
		name: "idleTimeout",
		read: reads(idleTimeout, func(p *lb.Policy, v time.Duration) { p.IdleTimeout = v }),
		show: func(p lb.Policy) any {
			if p.IdleTimeout == 0 {
				return "left alone"
			}
			return p.IdleTimeout
		},
	},
}

var (
	// sectionKeys are the names that defaults, a provider and a profile can all have, sorted.
	sectionKeys    = slices.Sorted(slices.Values(keyNames(func(k key) bool { return k.name != keyModel })))
	annotationKeys = keyNames(func(k key) bool { return k.isAnnotation })
)

func keyNames(wanted func(key) bool) (names []string) {
	for _, k := range keys {
		if wanted(k) {
			names = append(names, k.name)
		}
	}
	return names
}

// keyNamed returns the zero key if there is none.
func keyNamed(name string) key {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return keys[i]
	}
	return key{}
}

// A reader checks a key's value and returns what it does to a policy.
type reader func(*yaml.Node) (func(*lb.Policy), error)

func reads[T any](parse func(*yaml.Node) (T, error), set func(*lb.Policy, T)) reader {
	return func(n *yaml.Node) (func(*lb.Policy), error) {
		v, err := parse(n)
		if err != nil {
			return nil, err
		}
		return func(p *lb.Policy) { set(p, v) }, nil
	}
}

func valueOr[T any](value *T, unset string) any {
	if value == nil {
		return unset
	}
	return *value
}

// A Value is what a policy has for one key, for people to read.
type Value struct{ Key, Text, Origin string }

// Values lists every key of a policy.
func Values(p lb.Policy) []Value {
	values := make([]Value, len(keys))
	for i, k := range keys {
		values[i] = Value{Key: k.name, Text: fmt.Sprint(k.show(p)), Origin: p.Origins[k.name]}
	}
	return values
}
