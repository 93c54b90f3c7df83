//go:build e2e

package controller_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/fakeconversion"
	"github.com/lbhealth/lbhealth/testing/kube"
)

type object = map[string]any

// syncGit applies the OpenStackCluster in v1beta1 and without force, with these timings or none.
func (w *workload) syncGit(timing *lb.Timing) error {
	spec := object{"apiServerLoadBalancer": object{"enabled": true}}
	if w.InfraSpec != nil {
		spec = infraSpec(kube.CAPO014, w.site.ports)
	}
	spec["identityRef"] = object{"name": w.SecretName(), "cloudName": w.CloudName}
	if timing != nil {
		spec["apiServerLoadBalancer"].(object)["monitor"] = timing
	}
	resource, name := kube.CAPO014.Resource(kube.OpenStackCluster), w.ObjectName(kube.OpenStackCluster)
	manifest, err := json.Marshal(object{"apiVersion": resource.GroupVersion().String(), "kind": "OpenStackCluster", "metadata": object{"name": name}, "spec": spec})
	must(w.t, err)
	_, err = w.m.Dynamic.Resource(resource).Namespace(w.Namespace).Patch(w.t.Context(), name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "git"})
	return err
}

// expectAdoption has Git take up the timings of a running controller, and then change them.
func (w *workload) expectAdoption(ours lb.Timing) {
	w.t.Helper()
	must(w.t, w.syncGit(&ours))
	w.awaitEvent(lb.Changing, "git")
	w.expectSpec(ours)
	must(w.t, w.syncGit(&foreign))
	w.awaitObject("reason", "TimingsOwned")
	w.expectSpec(foreign)
}

func TestGitAdoptsOurTimings(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: fastTCP}, placement{simulated: true})
	w.run().awaitState(w, lb.Tuned, lb.InSync)
	w.expectAdoption(fast)
}

func TestRestoreAfterOurManagerIsLost(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, management(t, kube.CAPO014), kube.ClusterSpec{Annotations: tcpOnly}, placement{simulated: true})
	setManagers := func(entries ...object) {
		must(t, w.Set(t.Context(), kube.OpenStackCluster, entries, "metadata", "managedFields"))
	}
	w.command("apply", "--profile", "fast").MustRun(t, 0)
	setManagers(object{})
	must(t, w.syncGit(nil)) // the API server now gives every field to before-first-apply
	w.command("apply", "--config", configMap(t, slowerConfig).path).MustRun(t, 0)
	w.expectSpec(slower)
	setManagers(object{})
	w.command("restore").MustRun(t, 0)
	w.expectRestored()

	// As a backup tool leaves the object: the timings are ours, and may also be somebody's wish.
	w.command("apply", "--profile", "fast").MustRun(t, 0)
	monitor := object{"f:delay": object{}, "f:timeout": object{}, "f:maxRetries": object{}, "f:maxRetriesDown": object{}}
	setManagers(object{
		"manager": "velero", "operation": "Update", "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "fieldsType": "FieldsV1",
		"fieldsV1": object{"f:spec": object{"f:apiServerLoadBalancer": object{"f:monitor": monitor}}},
	})
	for range 2 { // the record must outlast the first
		w.expectOutput(2, "still has lbhealth's timings, 2/2/3/2, now under the manager velero", "restore")
	}
	must(t, w.Set(t.Context(), kube.OpenStackCluster, nil, "spec", "apiServerLoadBalancer", "monitor"))
	w.command("restore").MustRun(t, 0)
	w.expectRestored()
}

const slowerConfig = "defaults: {timings: {delay: 7, timeout: 4, maxRetries: 2, maxRetriesDown: 2}}"

var slower = lb.Timing{Delay: 7, Timeout: 4, MaxRetries: 2, MaxRetriesDown: 2}

// upgradeStories begin on CAPO 0.14, and go on after an upgrade to 0.15 with Git still at v1beta1.
// The real CAPO and the stand-in for its conversion have to give the same.
var upgradeStories = map[string]func(w *workload, upgrade func()){
	"restore": func(w *workload, upgrade func()) {
		must(w.t, w.syncGit(nil))
		w.annotate(kube.CAPICluster, "lbhealth/probe", "tcp")
		w.command("apply", "--profile", "fast").MustRun(w.t, 0)
		upgrade()
		w.command("restore").MustRun(w.t, 0)
		w.expectRestored()
		must(w.t, w.syncGit(nil))
		w.expectRestored()
	},
	"retune and disable": func(w *workload, upgrade func()) {
		must(w.t, w.syncGit(nil))
		w.annotate(kube.CAPICluster, "lbhealth/probe", "tcp")
		config := configMap(w.t, "defaults: {detectWithin: 20s}")
		c := w.run("--config", config.path)
		c.awaitState(w, lb.Tuned, lb.InSync)
		upgrade()
		// Until then its writes are in v1beta1, and keep the copy up to date.
		eventually(w.t, "lbhealth to notice the upgrade", func() (any, bool) { return nil, strings.Contains(c.Logs(), "openStackCluster=v1beta2") })
		must(w.t, w.syncGit(nil))
		w.expectTrap()

		config.update(slowerConfig)
		w.awaitMonitor("TCP " + slower.String())
		for range 4 { // one more than would be a write fight
			must(w.t, w.syncGit(nil))
			w.expectSpec(slower)
		}
		c.awaitState(w, lb.Tuned, lb.InSync)

		w.annotate(kube.CAPICluster, "lbhealth/mode", "disabled")
		c.awaitState(w, lb.Disabled, lb.Restored)
		must(w.t, w.syncGit(nil))
		w.expectRestored()
	},
}

// expectTrap fails unless the conversion has saved our timings, without which a story proves nothing.
func (w *workload) expectTrap() {
	w.t.Helper()
	infra, err := w.Get(w.t.Context(), kube.OpenStackCluster)
	must(w.t, err)
	if saved := infra.GetAnnotations()["cluster.x-k8s.io/conversion-data"]; !strings.Contains(saved, `"delay":5`) {
		w.t.Fatalf("the conversion has saved %q", saved)
	}
}

func TestUpgradeToCAPO015(t *testing.T) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(upgradeStories)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := privateManagement(t, kube.CAPO014)
			w := newWorkload(t, m, kube.ClusterSpec{}, placement{simulated: true})
			upgradeStories[name](w, func() {
				w.manager.Stop()
				must(t, fakeconversion.Upgrade(t.Context(), m))
				w.startCAPO()
			})
		})
	}
}
