package released

import (
	"regexp"
	"strings"
	"testing"
)

var (
	firstCell = regexp.MustCompile("(?m)^\\| `[^|]*\\|")
	codeSpan  = regexp.MustCompile("`(\\w+)`")
)

// Most reasons take a long story to bring about, so this goes by the manual. Another test holds that to the code.
func TestStatesAndReasons(t *testing.T) {
	states, reasons, _ := strings.Cut(readFile(t, "../../docs/reference/states.md"), "| Reason |")
	var facts []string
	for kind, tables := range map[string]string{"state": states, "reason": reasons} {
		for _, cell := range firstCell.FindAllString(tables, -1) {
			for _, word := range codeSpan.FindAllStringSubmatch(cell, -1) {
				facts = append(facts, kind+" "+word[1])
			}
		}
	}
	compareWithGolden(t, "reasons", facts)
}
