package config

import "github.com/lbhealth/lbhealth/pkg/lb"

// builtinProfiles holds the profiles that need no config file, each as the YAML
// of one section, such as "{detectWithin: 30s}". A file's profile of the same
// name overrides one key by key.
var builtinProfiles = map[string]string{
	// For quiet clusters on amphora. The timings are explicit because, for the same
	// 12 s, the solver takes 3/2/2, whose two failures fit into an 8 s etcd stall.
	"fast": "{timings: {delay: 2, timeout: 2, maxRetriesDown: 3, maxRetries: 2}}",
}

// builtinModels holds the providers whose way of counting probes is known.
var builtinModels = map[string]lb.Model{
	"amphora":   lb.Amphora,
	"amphorav1": lb.Amphora,
	"amphorav2": lb.Amphora,
	"octavia":   lb.Amphora,
	"ovn":       lb.OVN,
}

// poolAlgorithms holds what each model's provider accepts.
var poolAlgorithms = map[lb.Model][]string{
	lb.Amphora: {"ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP"},
	lb.OVN:     {"SOURCE_IP_PORT"},
}

func builtinPolicy(model lb.Model) lb.Policy {
	p := lb.Policy{Model: model, Origins: map[string]string{}}
	for _, k := range keys {
		if k.builtin != nil {
			k.builtin(&p)
		}
		p.Origins[k.name] = originBuiltin
	}
	return p
}
