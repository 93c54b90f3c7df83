//go:build e2e

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// matches returns the pattern's first group, wherever it matches.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestInstallManifestIsFresh(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, "./generate", dir)
	same(t, "install.yaml; run make generate", read(t, "install.yaml"), read(t, filepath.Join(dir, "install.yaml")))
}

func TestKustomizeBuildsTheSameObjects(t *testing.T) {
	t.Parallel()
	same(t, "objects", parse(t, run(t, "kustomize", "build", ".")), parse(t, read(t, "install.yaml")))
}
