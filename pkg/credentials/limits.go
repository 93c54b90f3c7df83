package credentials

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The limits on a tenant's Secret. The operator's own files need none of them.
const (
	// maxMarks bounds the parser's memory, which follows the number of values and not the
	// size: it takes some 200 bytes for each, and a value can be one byte. A real cloud has about 20 marks.
	maxMarks = 50_000
	// maxLoginSize bounds what is kept for as long as a cluster lives. A real login has a few hundred bytes.
	maxLoginSize = 32 << 10
)

var tagDirective = regexp.MustCompile(`%TAG[ \t]+!`)

// checkParsingCost refuses, without parsing it, YAML that would take too much memory to parse.
func checkParsingCost(data []byte) error {
	// The parser reads UTF-16 too, in which a zero byte stands beside each ASCII character.
	data = bytes.ReplaceAll(data, []byte{0}, nil)
	if tagDirective.Match(data) {
		// The parser copies the directive's prefix, of any length, into every value that uses it.
		return errors.New("a %TAG directive is not supported; remove it")
	}
	if countMarks(data) > maxMarks {
		return fmt.Errorf("the file holds more than %d keys, items and comments; keep only the clouds that are in use", maxMarks)
	}
	return nil
}

// countMarks counts the characters that can bring a key, an item or a comment.
// Those in quotes and comments count too, as only a parser can tell them apart.
func countMarks(data []byte) int {
	marks := 0
	for i, c := range data {
		switch {
		case strings.IndexByte(":,?[{", c) >= 0:
			marks++
		case c == '#' || c == '-':
			// A ruler of these counts once, and a dash inside a name or an id not at all.
			last := i == len(data)-1
			if last || data[i+1] != c && (c == '#' || !isAlphanumeric(data[i+1])) {
				marks++
			}
		}
	}
	return marks
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z'
}

func (c *Credentials) checkLoginSize() error {
	size := 0
	for _, field := range c.login() {
		size += len(field)
	}
	if size > maxLoginSize {
		return fmt.Errorf("the values of auth and the region take more than %d KiB", maxLoginSize>>10)
	}
	return nil
}
