//go:build e2e

package controller_test

import (
	"testing"

	"github.com/lbhealth/lbhealth/testing/kube"
)

func TestAnEmptyModeAnnotationBlocksTheCluster(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{}, placement{simulated: true})
	w.annotate(kube.CAPICluster, "lbhealth/mode", "")
	w.expectOutput(2, "lbhealth/mode: has no value", "apply")
	w.expectUntouched()
}
