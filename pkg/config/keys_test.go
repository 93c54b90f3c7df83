package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestValuesShowEachKeyWithItsOrigin(t *testing.T) {
	c, err := Parse("c.yaml", []byte("defaults:\n  shutdownDelay: 15\n  drain: true"))
	if err != nil {
		t.Fatal(err)
	}
	p, err := c.Policy(Selection{Provider: "ovn", Annotations: map[string]string{"lbhealth/mode": "observe"}})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, v := range Values(p) {
		got[v.Key] = v.Text + " from " + v.Origin
	}
	for key, want := range map[string]string{
		"mode":          "observe from annotation lbhealth/mode",
		"model":         "ovn from built-in",
		"detectWithin":  "6s from built-in",
		"shutdownDelay": "15s from c.yaml:2",
		"timings":       "solved from built-in",
		"poolAlgorithm": "left alone from built-in",
		"drain":         "true from c.yaml:3",
		"ejectOutliers": "false from built-in",
	} {
		if diff := cmp.Diff(want, got[key]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
}
