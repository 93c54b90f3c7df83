//go:build e2e

package deploy_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// This needs no container engine: it runs the Dockerfile's build command on a
// copy of what the build stage would have.
func TestDockerfileBuildsAStaticBinary(t *testing.T) {
	t.Parallel()
	dockerfile, dir := read(t, "../Dockerfile"), t.TempDir()
	var copied []string
	for _, sources := range matches(`(?m)^COPY ([^-].*) \S+$`, dockerfile) {
		for source := range strings.FieldsSeq(sources) {
			run(t, "cp", "-R", filepath.Join("..", source), dir)
			copied = append(copied, source)
		}
	}
	same(t, "what .dockerignore lets through", matches(`(?m)^!(.*)`, read(t, "../.dockerignore")), copied)
	same(t, "Go release", matches(`golang:(\S+)`, dockerfile), matches(`(?m)^go (\d+\.\d+)`, read(t, "../go.mod")))

	build := matches(`(?m)^RUN (.*go build .*)$`, dockerfile)
	if len(build) != 1 {
		t.Fatalf("build commands: %q", build)
	}
	run(t, "env", "VERSION=v9.8.7", "TARGETARCH=", "sh", "-c", `cd "$0" && `+build[0], dir)
	path := filepath.Join(dir, matches(`COPY --from=build /src/(\S+)`, dockerfile)[0])
	executable, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer executable.Close()
	if slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("the binary is linked dynamically, and would not start in an empty image")
	}
	if version := run(t, path, "version"); !strings.Contains(version, "v9.8.7") {
		t.Errorf("version: %s", version)
	}

	help := run(t, path, "run", "--help")
	for _, arg := range mustRender(t, everyOption).args(t, "lbhealth-a")[1:] {
		if flag, _, _ := strings.Cut(arg, "="); !strings.Contains(help, flag+" ") {
			t.Errorf("the chart passes %s, which lbhealth run does not take", flag)
		}
	}
}
