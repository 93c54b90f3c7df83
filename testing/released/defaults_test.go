package released

import (
	"encoding/json"
	"strings"
	"testing"
)

// A new default changes the monitor of every cluster at the next upgrade.
func TestDefaultMonitors(t *testing.T) {
	var facts []string
	for _, line := range []string{"compute", "compute --provider=ovn", "compute --profile=fast"} {
		o := lbhealth(t.Context(), append(strings.Fields(line), "-o=json")...)
		var printed struct{ Mode, Monitor any }
		if err := json.Unmarshal([]byte(o.stdout), &printed); err != nil {
			t.Fatalf("%s: %v in %+v", line, err, o)
		}
		facts = append(facts, describeDefaults(line+": mode", printed.Mode)...)
		facts = append(facts, describeDefaults(line+": monitor", printed.Monitor)...)
	}
	compareWithGolden(t, "defaults", facts)
}
