package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Each file in testdata/released has a .txt with what the release's own code read from it.
// Such files are out there: add to them, and never change them.
func TestReleasedConfigsAreReadWhole(t *testing.T) {
	paths, err := filepath.Glob("testdata/released/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d fixtures: %v", len(paths), err)
	}
	for _, path := range paths {
		want := readText(t, strings.TrimSuffix(path, ".yaml")+".txt")
		if diff := cmp.Diff(want, describeReleasedKeys(t, path)); diff != "" {
			t.Errorf("%s (-released +now):\n%s", path, diff)
		}
	}
}

// describeReleasedKeys gives one line for each provider and profile.
func describeReleasedKeys(t *testing.T, path string) string {
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, provider := range []string{"amphora", "octavia", "ovn", "my-haproxy-driver", "my-ovn-driver"} {
		for _, profile := range []string{"", "fast", "patient", "retired"} {
			// A file need not define every profile. One that is lost shows as a missing line.
			if p, err := c.Policy(Selection{Provider: provider, Profile: profile}); err == nil {
				fmt.Fprintf(&text, "%s/%s: %s\n", provider, profile, describeReleasedPolicy(p))
			}
		}
	}
	return text.String()
}

func describeReleasedPolicy(p lb.Policy) string {
	return fmt.Sprintf("model=%s mode=%s probe=%s path=%s expectedCodes=%s detectWithin=%s readmitWithin=%s shutdownDelay=%v timings=%v poolAlgorithm=%s drain=%t",
		p.Model, p.Mode, p.Probe, p.Path, p.ExpectedCodes, p.DetectWithin, p.ReadmitWithin, p.ShutdownDelay, p.Timing, p.PoolAlgorithm, p.Drain)
}
