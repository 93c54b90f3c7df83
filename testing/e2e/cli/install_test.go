//go:build e2e

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

func TestInstalledCopiesWorkOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	root, err := binary.Root()
	must(t, err)
	shell := func(env []string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}

	installed, dist, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	shell([]string{"GOBIN=" + installed}, "go", "install", "./cmd/lbhealth")
	shell(nil, "make", "dist", "DIST="+dist)
	shell(nil, "tar", "-xzf", only(t, dist, "lbhealth_*_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"), "-C", unpacked)

	s := newSite(t, lab.MustOpen(t), lab.Spec{}, member.Ready)
	for _, path := range []string{only(t, installed, "lbhealth"), only(t, unpacked, "lbhealth", "*/lbhealth")} {
		run := func(args ...string) string {
			t.Helper()
			return binary.Command{Path: path, Args: args, Dir: t.TempDir(), Env: s.lab.Env()}.MustRun(t, 0).Stdout
		}
		expectText(t, run("version"), "lbhealth")
		expectText(t, run("compute"), "5/4/2/2")
		// By name, by application credential, and through the catalog in place of the proxy.
		expectText(t, run("plan", "--os-cloud", "lab-appcred", "--load-balancer", s.Name), capoDefault, tunedHTTPS)
	}
}

// only returns the one file in dir that the patterns match.
func only(t *testing.T, dir string, patterns ...string) string {
	t.Helper()
	var found []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		found = append(found, matches...)
	}
	if len(found) != 1 {
		t.Fatalf("want one of %q in %s, got %q", patterns, dir, found)
	}
	return found[0]
}
