package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestAnEmptySwitchIsRefused(t *testing.T) {
	for _, key := range []string{"mode", "probe", "drain", "ejectOutliers"} {
		for _, value := range []string{"", "null", "~", `""`, "' '", "# unset", "*unset"} {
			for path, layout := range map[string]string{
				"defaults":          "defaults:\n  %s: %s",
				"providers.amphora": "providers:\n  amphora:\n    %s: %s",
				"profiles.canary":   "profiles:\n  canary:\n    %s: %s",
				"profiles.merged":   "x-base: &base\n  %s: %s\nprofiles: {merged: {<<: *base}}",
			} {
				text := "x-unset: &unset\n" + fmt.Sprintf(layout, key, value)
				_, err := Parse("c.yaml", []byte(text))
				if want := path + "." + key + ": has no value; is a variable unset?"; err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%q: got %v, want %q", text, err, want)
				}
			}
		}
	}
}

func TestAnEmptyModeAnnotationNeverEnforces(t *testing.T) {
	s := Selection{Provider: "amphora", Annotations: map[string]string{"lbhealth/mode": ""}}
	for text, want := range map[string]lb.Mode{"": "", "defaults: {mode: observe}": lb.Observe} {
		c := mustParse(t, text)
		if _, err := c.Policy(s); err == nil || !strings.Contains(err.Error(), "lbhealth/mode: has no value") {
			t.Errorf("%q: got %v", text, err)
		}
		if got := c.Salvage(s).Mode; got != want {
			t.Errorf("%q: the mode is %q, want %q", text, got, want)
		}
	}
}
