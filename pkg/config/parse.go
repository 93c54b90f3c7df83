package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/config/yamldoc"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// maxSections bounds the providers and the profiles, since every pair of them is checked.
const maxSections = 100

var (
	topKeys     = []string{"version", "defaults", "providers", "profiles"}
	timingKeys  = []string{"delay", "timeout", "maxRetries", "maxRetriesDown"}
	sectionName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

// Parse checks a config file. The error lists every problem, one on each line,
// as "name:line: key: what is wrong".
func Parse(name string, data []byte) (*Config, error) {
	p := parser{file: lb.Printable(name)}
	c := Default()
	roots, err := yamldoc.Parse(data)
	if flaw, ok := errors.AsType[*yamldoc.Error](err); ok {
		p.fail(flaw.Line, "", "%s", flaw.Problem)
	}
	if len(roots) > 1 {
		p.fail(roots[1].Line, "", "a second YAML document starts here; keep everything in one")
	}
	if len(roots) > 0 {
		p.top(c, roots[0])
		p.checkProviders(c)
	}
	if len(p.problems) == 0 {
		return c, nil
	}
	slices.SortStableFunc(p.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, found := range p.problems {
		errs = append(errs, errors.New(found.text))
	}
	return nil, errors.Join(errs...)
}

// builtinLayer reads a built-in profile. A mistake in one is a bug, which any test finds.
func builtinLayer(name, section string) layer {
	roots, err := yamldoc.Parse([]byte(section))
	if err != nil || len(roots) != 1 {
		panic("built-in profile " + name + " is not one YAML document")
	}
	p := parser{file: originBuiltin}
	path := "profiles." + name
	settings := p.section(path, p.entries(path, roots[0]))
	if len(p.problems) > 0 {
		panic(p.problems[0].text)
	}
	for _, s := range settings {
		s.origin = originBuiltin
	}
	return settings
}

type problem struct {
	line int
	text string
}

// A parser carries on past each problem, to report them all.
type parser struct {
	file     string
	problems []problem
}

func (p *parser) at(line int) string {
	if line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, line)
}

func (p *parser) fail(line int, path, format string, args ...any) {
	text := p.at(line) + ": "
	if path != "" {
		text += path + ": "
	}
	p.problems = append(p.problems, problem{line, text + fmt.Sprintf(format, args...)})
}

func join(path, key string) string {
	if path == "" {
		return clip(key)
	}
	return path + "." + clip(key)
}

// entries lists a mapping, which may have been left empty.
func (p *parser) entries(path string, n *yaml.Node) []yamldoc.Entry {
	if yamldoc.Empty(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		p.fail(n.Line, path, "must be a mapping, with one \"key: value\" on each line")
		return nil
	}
	return slices.DeleteFunc(yamldoc.Entries(n), func(e yamldoc.Entry) bool {
		if e.Repeats != 0 {
			p.fail(e.Line, join(path, e.Key), "already set on line %d", e.Repeats)
		}
		return e.Repeats != 0
	})
}

func (p *parser) unknown(path string, e yamldoc.Entry, known []string) {
	hint := suggest(e.Key, known)
	switch {
	case slices.Contains(sectionKeys, e.Key):
		hint = "it belongs directly under defaults, a provider or a profile"
	case slices.Contains(timingKeys, e.Key):
		hint = "it belongs under timings"
	case slices.Contains(topKeys, e.Key):
		hint = "it belongs at the top level, with no indentation"
	case e.Key == keyModel:
		hint = "it belongs under providers.NAME"
	}
	p.fail(e.Line, join(path, e.Key), "unknown key; %s", hint)
}

func (p *parser) top(c *Config, root *yaml.Node) {
	for _, e := range p.entries("", root) {
		switch {
		case e.Key == "version":
			if v, _ := scalar(e.Value); v != "1" && v != "1.0" && !yamldoc.Empty(e.Value) {
				p.fail(e.Line, e.Key, "%s is not known to this lbhealth; use 1", quote(v))
			}
		case e.Key == "defaults":
			c.defaults = p.section(e.Key, p.entries(e.Key, e.Value))
		case e.Key == "providers":
			for _, named := range p.named(e) {
				name := strings.ToLower(named.Key)
				if _, taken := c.providers[name]; taken {
					p.fail(named.Line, join(e.Key, named.Key), "already set; a provider's name has no case")
				}
				c.providers[name] = p.provider(name, named)
			}
		case e.Key == "profiles":
			for _, named := range p.named(e) {
				path := join(e.Key, named.Key)
				c.profiles[named.Key] = append(c.profiles[named.Key], p.section(path, p.entries(path, named.Value))...)
			}
		case strings.HasPrefix(e.Key, "x-"): // a place for anchors
		default:
			p.unknown("", e, topKeys)
		}
	}
}

// named lists the sections under providers or profiles.
func (p *parser) named(parent yamldoc.Entry) []yamldoc.Entry {
	entries := p.entries(parent.Key, parent.Value)
	if len(entries) > maxSections {
		p.fail(parent.Line, parent.Key, "has %d sections; the limit is %d", len(entries), maxSections)
		return nil
	}
	return slices.DeleteFunc(entries, func(e yamldoc.Entry) bool {
		valid := sectionName.MatchString(e.Key)
		if !valid {
			p.fail(e.Line, join(parent.Key, e.Key), "a name is up to 63 letters, digits, dots, dashes and underscores")
		}
		return !valid
	})
}

func (p *parser) provider(name string, section yamldoc.Entry) provider {
	path := join("providers", section.Key)
	entries := p.entries(path, section.Value)
	builtin, known := builtinModels[name]

	var out provider
	i := slices.IndexFunc(entries, func(e yamldoc.Entry) bool { return e.Key == keyModel })
	hasModel := i >= 0 && !yamldoc.Empty(entries[i].Value)
	if hasModel {
		e := entries[i]
		model, err := choice(lb.Amphora, lb.OVN)(e.Value)
		if err == nil && known && model != builtin {
			err = fmt.Errorf("%s always follows the %s model", name, builtin)
		}
		if err != nil {
			p.fail(e.Line, join(path, e.Key), "%v", err)
		}
		out.model, out.modelOrigin = model, p.at(e.Line)
	}
	if i >= 0 {
		entries = slices.Delete(entries, i, i+1)
	}
	out.layer = p.section(path, entries, keyModel)
	if known || hasModel {
		return out
	}

	// With no model the provider is only observed, so any other setting would be lost in silence.
	const needsModel = "add model: amphora or model: ovn to say how it counts probes"
	policy := lb.Policy{Mode: lb.Observe}
	onlyMode := true
	for _, s := range out.layer {
		s.set(&policy)
		onlyMode = onlyMode && s.key == keyMode
	}
	if likely := nearest(name, slices.Sorted(maps.Keys(builtinModels))); likely != "" {
		p.fail(section.Line, path, "unknown provider; did you mean %s? If not, %s", likely, needsModel)
	} else if !onlyMode || policy.Mode == lb.Enforce {
		p.fail(section.Line, path, "unknown provider; %s", needsModel)
	}
	return out
}

// section reads the keys of a layer. A key with no value is not set, except that a switch needs one.
func (p *parser) section(path string, entries []yamldoc.Entry, alsoKnown ...string) layer {
	var settings, last layer
	for _, e := range entries {
		k := keyNamed(e.Key)
		s := &setting{key: e.Key, path: join(path, e.Key), line: e.Line, origin: p.at(e.Line)}
		switch {
		case !slices.Contains(sectionKeys, e.Key):
			p.unknown(path, e, slices.Concat(sectionKeys, alsoKnown))
		case yamldoc.Empty(e.Value) && !k.isSwitch:
		case e.Key == keyTimings:
			// Within one section, timings win over objectives wherever they stand.
			if t, ok := p.timings(s.path, e); ok {
				s.set = func(policy *lb.Policy) { policy.Timing = new(t) }
				last = layer{s}
			}
		default:
			var err error
			if s.set, err = k.read(e.Value); err != nil {
				p.fail(e.Line, s.path, "%v", err)
				continue
			}
			settings = append(settings, s)
		}
	}
	return append(settings, last...)
}

func (p *parser) timings(path string, parent yamldoc.Entry) (lb.Timing, bool) {
	var t lb.Timing
	before := len(p.problems)
	entries := p.entries(path, parent.Value)
	if len(entries) == 0 {
		return t, false
	}
	lines := map[string]int{}
	for _, e := range entries {
		var err error
		switch e.Key {
		case "delay":
			t.Delay, err = wholeSeconds(e.Value)
		case "timeout":
			t.Timeout, err = wholeSeconds(e.Value)
		case "maxRetries":
			t.MaxRetries, err = retries(e.Value)
		case "maxRetriesDown":
			t.MaxRetriesDown, err = retries(e.Value)
		default:
			p.unknown(path, e, timingKeys)
			lines[nearest(e.Key, timingKeys)] = e.Line // one slip, one error
			continue
		}
		lines[e.Key] = e.Line
		if err != nil {
			p.fail(e.Line, join(path, e.Key), "%v", err)
		}
	}
	missing := slices.DeleteFunc(slices.Clone(timingKeys), func(key string) bool { return lines[key] != 0 })
	if len(missing) > 0 {
		p.fail(parent.Line, path, "needs all four values; add %s", strings.Join(missing, ", "))
	}
	if t.Delay > 0 && t.Timeout > t.Delay {
		p.fail(lines["timeout"], join(path, "timeout"), "%ds is longer than the delay; use at most %ds", t.Timeout, t.Delay)
	}
	return t, len(p.problems) == before
}
