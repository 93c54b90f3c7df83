package capo

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func TestSettingsInTheWrongPlaceAreFound(t *testing.T) {
	u := &unstructured.Unstructured{}
	u.SetLabels(map[string]string{"lbhealth/mode": "observe", "example.org/mode": "x"})
	u.SetAnnotations(map[string]string{"lbhealth/probe": "tcp", "lbhealth.io/mode": "disabled", "notlbhealth.io/mode": "x"})
	want := []lb.Misplaced{
		{Place: "annotation lbhealth.io/mode", Setting: "mode", Value: "disabled"},
		{Place: "label lbhealth/mode", Setting: "mode", Value: "observe"},
	}
	if diff := cmp.Diff(want, parseCluster(u).misplaced); diff != "" {
		t.Errorf("the Cluster's (-want +got):\n%s", diff)
	}
	u.SetAPIVersion(infrastructureGroup + "/v1beta1")
	if diff := cmp.Diff(want, parseOpenStackCluster(u, false).own.Misplaced); diff != "" {
		t.Errorf("the OpenStackCluster's (-want +got):\n%s", diff)
	}
}
