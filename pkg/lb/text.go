package lb

import (
	"strings"
	"unicode"
)

// Printable makes text from a tenant or a cloud safe for a terminal, an Event
// or a label: valid UTF-8 on one line, with no control characters.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
