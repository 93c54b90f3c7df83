package credentials

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/config/yamldoc"
	"github.com/lbhealth/lbhealth/pkg/lb"
)

// A tree is a YAML mapping. Its values are trees, []any and strings as typed,
// so a password of 0123 or 1e3 is not turned into a number. Nulls are left out.
type tree map[string]any

func parseTree(data []byte) (tree, error) {
	roots, err := yamldoc.Parse(data)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return tree{}, nil
	}
	t, ok := convert(roots[0]).(tree)
	if !ok {
		return nil, errors.New("not a YAML mapping; it should start with \"clouds:\" (is it base64-encoded twice?)")
	}
	return t, nil
}

func convert(n *yaml.Node) any {
	switch n = yamldoc.Resolve(n); n.Kind {
	case yaml.MappingNode:
		t := tree{}
		// The last of a repeated key wins, in CAPO and in Python alike.
		for _, e := range yamldoc.Entries(n) {
			if yamldoc.Empty(e.Value) {
				delete(t, e.Key)
			} else {
				t[e.Key] = convert(e.Value)
			}
		}
		return t
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = convert(item)
		}
		return list
	}
	return n.Value
}

func (t tree) child(key string) tree {
	child, _ := t[key].(tree)
	return child
}

// text returns the value of the first of the keys that has one.
func (t tree) text(keys ...string) string {
	for _, key := range keys {
		if s, _ := t[key].(string); s != "" {
			return s
		}
	}
	return ""
}

// flag reads a boolean, which is absent if it is not set.
func (t tree) flag(key string, absent bool) (bool, error) {
	if t[key] == nil || t[key] == "" {
		return absent, nil
	}
	value, ok := yamldoc.Bool(t.text(key))
	if !ok {
		return false, fmt.Errorf("%s must be true or false", key)
	}
	return value, nil
}

// requireText refuses a list or a mapping under any of the keys, which is what
// YAML makes of an unquoted password such as [abc].
func (t tree) requireText(keys ...string) error {
	for _, key := range keys {
		if _, isText := t[key].(string); !isText && t[key] != nil {
			return fmt.Errorf("%s must be a single value; put it in quotes", key)
		}
	}
	return nil
}

// rekeyed returns a copy in which spell has rewritten the keys, at every depth.
func (t tree) rekeyed(spell func(string) string) tree {
	out := tree{}
	for _, key := range slices.Sorted(maps.Keys(t)) {
		value := t[key]
		if child, ok := value.(tree); ok {
			value = child.rekeyed(spell)
		}
		out[spell(key)] = value
	}
	return out
}

// merged returns a copy of t overridden by other, at every depth.
func (t tree) merged(other tree) tree {
	out := tree{}
	maps.Copy(out, t)
	for key, value := range other {
		if child, ok := value.(tree); ok {
			value = t.child(key).merged(child)
		}
		out[key] = value
	}
	return out
}

// cloud returns the named entry of a clouds.yaml.
func (t tree) cloud(name string) (tree, error) {
	clouds := t.child("clouds")
	if entry := clouds.child(name); entry != nil {
		return entry, nil
	}
	// Only mappings are entries. Anything else could be a password that lost its indentation.
	var names []string
	for _, other := range slices.Sorted(maps.Keys(clouds)) {
		if clouds.child(other) != nil {
			names = append(names, quote(other))
		}
	}
	const maxListed = 10
	switch {
	case len(names) == 0:
		return nil, errors.New("no such cloud; there is no entry under \"clouds:\"")
	case len(names) > maxListed:
		names = append(names[:maxListed], "...")
	}
	return nil, fmt.Errorf("no such cloud; there is %s", strings.Join(names, ", "))
}

// quote makes a name, never a secret, fit for a message.
func quote(s string) string {
	const maxShown = 64
	if len(s) > maxShown {
		s = strings.ToValidUTF8(s[:maxShown], "") + "..."
	}
	return strconv.Quote(lb.Printable(s))
}
