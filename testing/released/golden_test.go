package released

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the golden files")

// compareWithGolden compares facts, one on each line and in any order, with testdata/NAME.golden.
func compareWithGolden(t *testing.T, name string, facts []string) {
	t.Helper()
	if len(facts) == 0 || t.Failed() {
		t.Fatalf("could not describe %s", name)
	}
	path := filepath.Join("testdata", name+".golden")
	facts = slices.Compact(slices.Sorted(slices.Values(facts)))
	if *update {
		writeFile(t, path, strings.Join(facts, "\n")+"\n")
	}
	promised := goldenLines(t, name)
	changes := slices.Concat(markMissing("- ", promised, facts), markMissing("+ ", facts, promised))
	if len(changes) == 0 {
		return
	}
	slices.SortStableFunc(changes, func(a, b string) int { return strings.Compare(a[2:], b[2:]) })
	t.Errorf(`lbhealth differs from %s (- promised, + now):

%s

Users rely on each line with a minus. If the break is intended, give it a line and an upgrade step in CHANGELOG.md.
After that, or if you have only added something, run: go test ./testing/released -update`, path, strings.Join(changes, "\n"))
}

// markMissing returns the lines that others lacks, each after the mark.
func markMissing(mark string, lines, others []string) (marked []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			marked = append(marked, mark+line)
		}
	}
	return marked
}

func goldenLines(t *testing.T, name string) []string {
	t.Helper()
	text := readFile(t, filepath.Join("testdata", name+".golden"))
	return strings.Split(strings.TrimSpace(text), "\n")
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
