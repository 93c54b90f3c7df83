// Package yamldoc reads untrusted YAML as a tree of nodes, within limits. Nodes
// keep their line and their text as typed, so 0123 stays "0123". No error quotes
// the input, which may hold passwords.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSize is the size of the largest input, in bytes.
const maxSize = 1 << 20

// A node costs nodeCost plus its text, each time that an alias repeats it.
const (
	nodeCost    = 32
	maxExpanded = 4 * maxSize
)

// Error is a flaw in the input as a whole.
type Error struct {
	Line    int // 0 if unknown
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Problem
	}
	return "line " + strconv.Itoa(e.Line) + ": " + e.Problem
}

// ReadFile reads just enough of a file for Parse to tell whether it is too large.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxSize+1))
}

// CheckSize returns an *Error for input over maxSize.
func CheckSize(data []byte) error {
	if len(data) > maxSize {
		return &Error{Problem: "the file is larger than 1 MiB"}
	}
	return nil
}

// Parse returns the root of each document that is not empty, or an *Error.
// Following every alias from these roots is certain to end soon.
func Parse(data []byte) ([]*yaml.Node, error) {
	if err := CheckSize(data); err != nil {
		return nil, err
	}
	var roots []*yaml.Node
	budget := maxExpanded
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, syntaxError(err, data)
		}
		if !spend(&doc, &budget) {
			return nil, &Error{Problem: "the file holds too many values once its aliases are expanded"}
		}
		if len(doc.Content) > 0 && !Empty(doc.Content[0]) {
			roots = append(roots, Resolve(doc.Content[0]))
		}
	}
}

func spend(n *yaml.Node, budget *int) bool {
	if *budget -= nodeCost + len(n.Value); *budget < 0 {
		return false
	}
	if n.Alias != nil {
		return spend(n.Alias, budget)
	}
	for _, child := range n.Content {
		if !spend(child, budget) {
			return false
		}
	}
	return true
}

// pasted matches what text from a web page brings along, and the parser trips over only later.
var pasted = []struct {
	problem string
	pattern *regexp.Regexp
}{
	{"a no-break space; replace it with a plain one", regexp.MustCompile(`(?m)^ *(?:[\w-]+:)?\x{A0}`)},
	{"a Markdown fence; remove it", regexp.MustCompile("(?m)^```")},
}

func syntaxError(err error, data []byte) *Error {
	for _, flaw := range pasted {
		if at := flaw.pattern.FindIndex(data); at != nil {
			return &Error{Line: 1 + bytes.Count(data[:at[0]], []byte("\n")), Problem: "not valid YAML: " + flaw.problem}
		}
	}
	e := &Error{Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
	if rest, ok := strings.CutPrefix(e.Problem, "line "); ok {
		var number string
		number, e.Problem, _ = strings.Cut(rest, ": ")
		e.Line, _ = strconv.Atoi(number)
	}
	switch {
	case strings.Contains(e.Problem, "unknown anchor"):
		// The parser's only message that quotes its input: an unquoted password that starts with *.
		e.Problem = "an alias names no anchor; quote a value that starts with *"
	case strings.Contains(e.Problem, "cannot start any token"):
		e.Problem += "; indent with spaces, not tabs, and quote a value that starts with @, ` or %"
	case strings.Contains(e.Problem, "UTF-8"), strings.Contains(e.Problem, "control characters"):
		e.Problem += "; save the file as UTF-8"
	}
	e.Problem = "not valid YAML: " + e.Problem
	return e
}

// Resolve returns the node that an alias stands for, and any other node as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// Empty reports whether a value was left out, or is null.
func Empty(n *yaml.Node) bool {
	n = Resolve(n)
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// Entry is a key of a mapping and its value, with an alias resolved.
type Entry struct {
	Key   string
	Line  int
	Value *yaml.Node
	// Repeats is the line of the same key earlier in the same mapping, or 0.
	Repeats int
}

// Entries lists a mapping's own entries, then those merged in with << that they
// do not override. A << whose value is no mapping is listed like any other key.
func Entries(mapping *yaml.Node) []Entry {
	return collect(nil, mapping, map[string]bool{})
}

func collect(entries []Entry, mapping *yaml.Node, overridden map[string]bool) []Entry {
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := Resolve(mapping.Content[i]), Resolve(mapping.Content[i+1])
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
		} else if !overridden[key.Value] {
			line := mapping.Content[i].Line
			entries = append(entries, Entry{Key: key.Value, Line: line, Value: value, Repeats: lines[key.Value]})
			lines[key.Value] = line
		}
	}
	for key := range lines {
		overridden[key] = true
	}
	for _, source := range merged {
		entries = collect(entries, source, overridden)
	}
	return entries
}

func mergeSources(key, value *yaml.Node) ([]*yaml.Node, bool) {
	if key.ShortTag() != "!!merge" {
		return nil, false
	}
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	var sources []*yaml.Node
	for _, item := range items {
		if item = Resolve(item); item.Kind != yaml.MappingNode {
			return nil, false
		}
		sources = append(sources, item)
	}
	return sources, true
}

// Bool reads 1, 0 and the booleans of YAML 1.1, which Python and Kubernetes follow.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "y", "on", "1":
		return true, true
	case "false", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}
