package config

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// maxShown bounds, in bytes, how much of the input a message repeats.
const maxShown = 64

func clip(s string) string {
	if len(s) > maxShown {
		s = strings.ToValidUTF8(s[:maxShown], "") + "..."
	}
	return lb.Printable(s)
}

func quote(s string) string { return strconv.Quote(clip(s)) }

// suggest names the likely word, or else all of them.
func suggest(word string, choices []string) string {
	if likely := nearest(word, choices); likely != "" {
		return "did you mean " + likely + "?"
	}
	return "use " + oneOf(choices)
}

func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// nearest returns the choice that word is probably a slip for, or "".
func nearest(word string, choices []string) string {
	if len(word) > maxShown {
		return ""
	}
	word = fold(word)
	best, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word, fold(choice)); d < least && d < len(word) {
			best, least = choice, d
		}
	}
	return best
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes max_retries, max-retries and maxRetries alike.
func fold(s string) string { return strings.ToLower(separators.Replace(s)) }
