// Package config merges the built-in values, the config file and a cluster's
// annotations into one policy, and remembers where each value came from.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/config/yamldoc"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The origins that are not a file and line.
const (
	originBuiltin      = "built-in"
	originControlPlane = "control plane"
	originAnnotation   = "annotation "
)

// Config is a valid config file. It never changes, so goroutines can share it.
type Config struct {
	defaults  layer
	providers map[string]provider
	profiles  map[string]layer
	warnings  []string
}

type provider struct {
	layer
	model       lb.Model
	modelOrigin string
}

// A layer is the settings of one section, or of a cluster's annotations.
type layer []*setting

// A setting is one key with a valid value.
type setting struct {
	key    string // "detectWithin"
	path   string // "defaults.detectWithin"
	line   int
	origin string
	set    func(*lb.Policy)
}

// Default returns the configuration in force without a file.
func Default() *Config {
	c := &Config{providers: map[string]provider{}, profiles: map[string]layer{}}
	for name, section := range builtinProfiles {
		c.profiles[name] = builtinLayer(name, section)
	}
	return c
}

// Load reads and parses a config file.
func Load(path string) (*Config, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read returns a config file's bytes, and refuses a file over 1 MiB. It refuses a blank one too,
// which is what a failed template or export leaves, and would mean enforce.
func Read(path string) ([]byte, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read config: %w", err)
	}
	if err := yamldoc.CheckSize(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, fmt.Errorf("%s: the file is empty; is a variable unset? For the built-in settings, write \"version: 1\" in it", path)
	}
	return data, nil
}

// Warnings lists the values that suit only some of the providers they reach.
// A load balancer of another provider is refused when its turn comes.
func (c *Config) Warnings() []string { return slices.Clone(c.warnings) }

// Profiles lists the names that a Selection can choose, sorted.
func (c *Config) Profiles() []string { return slices.Sorted(maps.Keys(c.profiles)) }

// Selection picks the layers for one load balancer.
type Selection struct {
	// Provider is that of the live load balancer.
	Provider string
	// Profile is the --profile flag. The annotation lbhealth/profile wins.
	Profile string
	// Namespace and Name are the Cluster's. Namespace is empty without Kubernetes.
	Namespace, Name string
	// Annotations may hold anyone's; only those under lbhealth/ are read.
	Annotations map[string]string
	Misplaced   []lb.Misplaced
	// ShutdownDelay is what the control plane's spec says, if known. It wins over the file.
	ShutdownDelay *time.Duration
}

// Policy merges every layer. A provider of unknown model is at most observed.
// It fails on a bad or misplaced annotation, an unknown profile, or a pool algorithm that
// the provider lacks.
func (c *Config) Policy(s Selection) (lb.Policy, error) {
	annotated, err := readAnnotations(s.Annotations)
	profile, profileErr := c.selectProfile(s)
	if err := errors.Join(err, profileErr); err != nil {
		return lb.Policy{}, err
	}
	p, _ := c.merge(strings.ToLower(s.Provider), profile, annotated)
	if err := checkMisplaced(s, p); err != nil && p.Mode != lb.Disable {
		return lb.Policy{}, err
	}
	p.Endpoint = endpointFor(p.Endpoint, s)
	if s.ShutdownDelay != nil {
		p.ShutdownDelay, p.Origins[keyShutdownDelay] = new(*s.ShutdownDelay), originControlPlane
	}
	if p.Model == "" && p.Mode == lb.Enforce {
		p.Mode, p.Origins[keyMode] = lb.Observe, originBuiltin
	}
	// Nothing may keep a disabled cluster from getting its original settings back.
	if err := checkAlgorithm(p); err != nil && p.Mode != lb.Disable {
		return lb.Policy{}, fmt.Errorf("%s: %s: %w", p.Origins[keyPoolAlgorithm], keyPoolAlgorithm, err)
	}
	return p, nil
}

// Salvage returns what still holds of a selection that Policy refuses: the
// provider's model, the endpoint, and the mode if that is observe. A typing mistake must not
// turn an observed cluster into one that is written to.
func (c *Config) Salvage(s Selection) lb.Policy {
	annotated, _ := readAnnotations(s.Annotations) // the valid ones count
	profile, _ := c.selectProfile(s)
	merged, _ := c.merge(strings.ToLower(s.Provider), profile, annotated)
	salvaged := lb.Policy{Model: merged.Model, Endpoint: endpointFor(merged.Endpoint, s)}
	if merged.Mode == lb.Observe || merged.Model == "" {
		salvaged.Mode = lb.Observe
	}
	return salvaged
}

func (c *Config) selectProfile(s Selection) (layer, error) {
	name, from := s.Profile, "--profile"
	if annotated, ok := s.Annotations[annotationProfile]; ok {
		name, from = strings.TrimSpace(annotated), originAnnotation+annotationProfile
	} else if name == "" {
		return nil, nil
	}
	if profile, ok := c.profiles[name]; ok {
		return profile, nil
	}
	if len(c.profiles) == 0 {
		return nil, fmt.Errorf("%s: unknown profile %s; the config file defines none", from, quote(name))
	}
	return nil, fmt.Errorf("%s: unknown profile %s; %s", from, quote(name), suggest(name, c.Profiles()))
}

// merge applies the layers of a provider and then the given ones. It also
// returns, by key, the setting that won.
func (c *Config) merge(name string, last ...layer) (lb.Policy, map[string]*setting) {
	own := c.providers[name]
	p := builtinPolicy(c.model(name))
	if own.modelOrigin != "" {
		p.Origins[keyModel] = own.modelOrigin
	}
	layers := []layer{c.defaults}
	if builtinModels[name] == lb.Amphora && name != string(lb.Amphora) {
		layers = append(layers, c.providers[string(lb.Amphora)].layer)
	}
	winners := map[string]*setting{}
	for _, s := range slices.Concat(slices.Concat(layers...), own.layer, slices.Concat(last...)) {
		s.set(&p)
		p.Origins[s.key], winners[s.key] = s.origin, s
	}
	if p.Timing == nil {
		p.Origins[keyTimings] = originBuiltin
	}
	return p, winners
}

func (c *Config) model(provider string) lb.Model {
	if model, ok := builtinModels[provider]; ok {
		return model
	}
	return c.providers[provider].model
}
