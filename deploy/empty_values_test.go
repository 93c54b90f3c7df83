//go:build e2e

package deploy_test

import (
	"strings"
	"testing"
)

// Each of these is what an unset variable leaves in a values file.
func TestEmptyValuesDoNotEnforce(t *testing.T) {
	t.Parallel()
	for values, mention := range map[string]string{
		"observeOnly:":                           "observeOnly has no value",
		`observeOnly: ""`:                        "observeOnly",
		"allowedCloudHosts:":                     "allowedCloudHosts has no value",
		"config: {defaults: {mode: }}":           "mode",
		`config: {defaults: {mode: ""}}`:         "mode",
		"config: {providers: {ovn: {mode: }}}":   "mode",
		"config: {profiles: {canary: {mode: }}}": "mode",
		"config: {defaults: {probe: }}":          "probe",
	} {
		for _, helm := range []string{"helm", "helm3"} {
			if _, err := renderWith(t, helm, "chart", values); err == nil || !strings.Contains(err.Error(), mention) {
				t.Errorf("%s, %s: error %v does not mention %q", helm, values, err, mention)
			}
		}
	}
}
