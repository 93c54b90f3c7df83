package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
		c, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		// A line is "PROVIDER/PROFILE: KEY=VALUE ...".
		for line := range strings.Lines(readText(t, strings.TrimSuffix(path, ".yaml")+".txt")) {
			selection, released, _ := strings.Cut(line, ": ")
			provider, profile, _ := strings.Cut(selection, "/")
			p, err := c.Policy(Selection{Provider: provider, Profile: profile})
			if err != nil {
				t.Fatalf("%s: %s: %v", path, selection, err)
			}
			now := strings.Fields(describeReleasedKeys(p))
			for _, value := range strings.Fields(released) {
				if !slices.Contains(now, value) {
					t.Errorf("%s: %s: the release read %s; now there is %s", path, selection, value, now)
				}
			}
		}
	}
}

func describeReleasedKeys(p lb.Policy) string {
	return fmt.Sprintf("model=%s mode=%s probe=%s path=%s expectedCodes=%s detectWithin=%s readmitWithin=%s shutdownDelay=%v timings=%v poolAlgorithm=%s drain=%t ejectOutliers=%t",
		p.Model, p.Mode, p.Probe, p.Path, p.ExpectedCodes, p.DetectWithin, p.ReadmitWithin, p.ShutdownDelay, p.Timing, p.PoolAlgorithm, p.Drain, p.EjectOutliers)
}
