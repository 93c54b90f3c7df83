package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func runOffline(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err := cmd.Execute()
	return out.String(), err
}

func offlineConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestComputeMatchesTheManual(t *testing.T) {
	out, err := runOffline(newComputeCommand())
	manual, readErr := os.ReadFile("../../docs/reference/tuning.md")
	if err != nil || readErr != nil || !strings.Contains(string(manual), "$ lbhealth compute\n"+out+"```") {
		t.Errorf("docs/reference/tuning.md does not show this (%v, %v):\n%s", err, readErr, out)
	}
}

func TestComputeJSON(t *testing.T) {
	out, err := runOffline(newComputeCommand(), "--provider", "ovn", "-o", "json")
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		Monitor   lb.Settings
		Predicted struct{ DetectSeconds map[string]any }
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil {
		t.Fatal(err)
	}
	frozen, listed := got.Predicted.DetectSeconds["frozen"]
	if got.Monitor.String() != "TCP 2/1/2/10" || got.Predicted.DetectSeconds["dropped"] != 6.0 || !listed || frozen != nil {
		t.Errorf("got %s", out)
	}
}

func TestComputeExplainsWhatTheProbeCannotSee(t *testing.T) {
	for flag, wants := range map[string][]string{
		"--hardened":      {"HTTPS /readyz 10/5/3/5", "eject: etcd lost               never", "readiness is unseen", "listen for 22s before it serves"},
		"--single-server": {"Provider amphora: TCP 10/5/3/5", "nowhere else to go"},
	} {
		out, err := runOffline(newComputeCommand(), flag)
		for _, want := range wants {
			if err != nil || !strings.Contains(out, want) {
				t.Errorf("%s: %q is not in (%v):\n%s", flag, want, err, out)
			}
		}
	}
}

func TestComputeWithConfig(t *testing.T) {
	path := offlineConfig(t, "profiles:\n  p: {probe: https, shutdownDelay: 0, mode: observe}\n")
	out, err := runOffline(newComputeCommand(), "--config", path, "--profile", "p")
	if err != nil || !strings.Contains(out, "Advice:\n  - Run the API server with --shutdown-delay-duration=15s") || !strings.Contains(out, "Mode: observe") {
		t.Errorf("got %v:\n%s", err, out)
	}
	for provider, want := range map[string]string{"ovn": "c.yaml:2: probe: OVN can only", "f5": "providers.NAME.model"} {
		_, err := runOffline(newComputeCommand(), "--config", path, "--profile", "p", "--provider", provider)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", provider, err, want)
		}
	}
}

func TestConfigCheck(t *testing.T) {
	path := offlineConfig(t, "defaults: {detectWithin: 6s}")
	want := "warning: " + path + ":1: defaults.detectWithin: 6s is too short for amphora; the least it can do is 8s\n" + path + " is valid\n"
	if out, err := runOffline(newConfigCommand(), "check", path); err != nil || out != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
	for _, args := range [][]string{{"check", offlineConfig(t, "mod: x")}, {"check", path + ".missing"}, {"check"}, {"chek", path}} {
		if out, err := runOffline(newConfigCommand(), args...); err == nil || out != "" {
			t.Errorf("%q: got %q, %v; want only an error", args, out, err)
		}
	}
}
