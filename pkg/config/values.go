package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lbhealth/lbhealth/pkg/config/yamldoc"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

const (
	// maxDuration catches milliseconds given as seconds.
	maxDuration = time.Hour
	// The widths of Octavia's database columns.
	maxPathLength  = 2048
	maxCodesLength = 64
)

func scalar(n *yaml.Node) (string, error) {
	if n.Kind != yaml.ScalarNode {
		return "", errors.New("must be a single value, not a list or a mapping")
	}
	return strings.TrimSpace(n.Value), nil
}

// notOneOf is the error for a value that is none of these words.
func notOneOf(n *yaml.Node, words ...string) error {
	text := strings.TrimSpace(n.Value)
	if text == "" || yamldoc.Empty(n) {
		return fmt.Errorf("has no value; is a variable unset? Use %s, or leave it out", oneOf(words))
	}
	return fmt.Errorf("%s is not valid; use %s", quote(text), oneOf(words))
}

// choice reads one of some words, in any case.
func choice[T ~string](words ...T) func(*yaml.Node) (T, error) {
	return func(n *yaml.Node) (T, error) {
		text, err := scalar(n)
		if err != nil {
			return "", err
		}
		var names []string
		for _, word := range words {
			if fold(text) == fold(string(word)) {
				return word, nil
			}
			names = append(names, string(word))
		}
		return "", notOneOf(n, names...)
	}
}

func boolean(n *yaml.Node) (bool, error) {
	text, err := scalar(n)
	if err != nil {
		return false, err
	}
	v, ok := yamldoc.Bool(text)
	if !ok {
		return false, notOneOf(n, "true", "false")
	}
	return v, nil
}

var (
	bareNumber = regexp.MustCompile(`^[-+]?[0-9.]+$`)
	beforeUnit = regexp.MustCompile(`\p{Zs}+([a-z])`)
)

func duration(n *yaml.Node) (time.Duration, error) { return durationUpTo(n, maxDuration, "an hour") }

// idleTimeout may not be below Octavia's own: kubelets and other quiet clients would lose their connections.
func idleTimeout(n *yaml.Node) (time.Duration, error) {
	d, err := durationUpTo(n, 24*time.Hour, "a day")
	if err == nil && (d < lb.DefaultIdleTimeout || d%time.Second != 0) {
		return 0, fmt.Errorf("%s is not valid; use whole seconds, at least Octavia's own %s", tuning.Format(d), tuning.Format(lb.DefaultIdleTimeout))
	}
	return d, err
}

// durationUpTo reads 10, "10", 10s, 10 s or 1m30s.
func durationUpTo(n *yaml.Node, limit time.Duration, limitInWords string) (time.Duration, error) {
	text, err := scalar(n)
	if err != nil {
		return 0, err
	}
	spelt := beforeUnit.ReplaceAllString(strings.ToLower(text), "$1")
	if bareNumber.MatchString(spelt) {
		spelt += "s"
	}
	d, err := time.ParseDuration(spelt)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s is not a duration; write it as 10, 10s or 1m30s", quote(text))
	case d < 0:
		return 0, fmt.Errorf("%s is negative", clip(text))
	case d > limit:
		return 0, fmt.Errorf("%s is more than %s; a bare number counts seconds", clip(text), limitInWords)
	}
	return d, nil
}

// wholeSeconds reads a delay or a timeout. Octavia accepts 0 and then breaks the
// monitor, and drops a fraction without a word.
func wholeSeconds(n *yaml.Node) (int, error) {
	d, err := duration(n)
	if err != nil {
		return 0, err
	}
	if d < time.Second || d%time.Second != 0 {
		return 0, fmt.Errorf("%s is not valid; use whole seconds, at least 1", tuning.Format(d))
	}
	return int(d / time.Second), nil
}

func retries(n *yaml.Node) (int, error) {
	text, err := scalar(n)
	if err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || count < 1 || count > tuning.MaxRetries {
		return 0, fmt.Errorf("%s is not valid; use a whole number from 1 to %d", quote(text), tuning.MaxRetries)
	}
	return count, nil
}

// safePath matches as much of a path as reaches the member unchanged. Octavia
// escapes it as HTML and writes it, unquoted, into HAProxy's config.
var safePath = regexp.MustCompile(`^(?:[A-Za-z0-9._~!$()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*`)

func urlPath(n *yaml.Node) (string, error) {
	path, err := scalar(n)
	if err != nil {
		return "", err
	}
	switch rest := path[len(safePath.FindString(path)):]; {
	case !strings.HasPrefix(path, "/"):
		return "", fmt.Errorf("%s must start with /, as in /readyz", quote(path))
	case strings.Contains(path, "&"):
		return "", errors.New("must not contain &: Octavia sends it as &amp;, so the API server reads only the first term")
	case rest != "":
		return "", fmt.Errorf("must not contain %q, which would not reach the API server unchanged; percent-encode it", []rune(rest)[0])
	case path == "/":
		return "", errors.New("the API server answers 403 on /, so every member would fail; use /readyz")
	case len(path) > maxPathLength:
		return "", fmt.Errorf("is longer than Octavia's limit of %d characters", maxPathLength)
	}
	return path, nil
}

var (
	codesForm   = regexp.MustCompile(`^[1-5]\d\d(?:(?:,[1-5]\d\d)*|-[1-5]\d\d)$`)
	codesSpaces = regexp.MustCompile(`\s*([,-])\s*`)
)

// expectedCodes reads 200, "200, 401", [200, 401] or 200-204, and drops the spaces.
func expectedCodes(n *yaml.Node) (string, error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	var parts []string
	for _, item := range items {
		text, err := scalar(yamldoc.Resolve(item))
		if err != nil {
			return "", err
		}
		parts = append(parts, codesSpaces.ReplaceAllString(text, "$1"))
	}
	switch codes := strings.Join(parts, ","); {
	case !codesForm.MatchString(codes):
		return "", fmt.Errorf("%s is not valid; use one status (200), a list (200,401) or one range (200-204)", quote(codes))
	case len(codes) > maxCodesLength:
		return "", fmt.Errorf("is longer than Octavia's limit of %d characters", maxCodesLength)
	case !(lb.Probe{ExpectedCodes: codes}).Accepts(200):
		return "", fmt.Errorf("%s leaves out 200, so a healthy member would fail", codes)
	default:
		return codes, nil
	}
}
