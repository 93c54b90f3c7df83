//go:build e2e

package controller_test

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/realcapo"
)

// TestRealCAPO is `make test-capo`. The API servers and Nova are stand-ins, and the test plays Cluster API.
func TestRealCAPO(t *testing.T) {
	if managers[kube.CAPO014] == "" && managers[kube.CAPO015] == "" {
		t.Skip("neither CAPO_0_14 nor CAPO_0_15 names a manager")
	}
	stopNova, err := realcapo.StartNova(t.Context(), lab.MustOpen(t), realcapo.AnyServer)
	must(t, err)
	t.Cleanup(func() { must(t, stopNova()) })

	run := func(name string, test func(*realPlane), needs ...kube.Generation) {
		t.Run(name, func(t *testing.T) {
			for _, g := range needs {
				if managers[g] == "" {
					t.Skipf("no manager of %s is named", g)
				}
			}
			t.Parallel()
			test(newRealPlane(t, needs[0]))
		})
	}
	for _, g := range []kube.Generation{kube.CAPO014, kube.CAPO015} {
		run("life/"+g.String(), realLife, g)
		run("git/"+g.String(), realGit, g)
	}
	for name, story := range upgradeStories {
		run("upgrade/"+name, func(p *realPlane) { story(p.newWorkload(), func() { p.install(kube.CAPO015) }) }, kube.CAPO014, kube.CAPO015)
	}
}

// realLife converges, rests, drains and restores.
func realLife(p *realPlane) {
	t, w := p.t, p.newWorkload()
	w.expectMonitor(capoMonitor)
	w.expectOutput(0, "CAPO also gives to port", "plan", "--verbose")

	c := w.runElected()
	c.awaitState(w, lb.Tuned, lb.InSync)
	w.expectMonitor(tunedMonitor)
	w.expectSpec(tuned)
	w.expectOtherPort(tunedOtherPort)
	w.expectRealRest()
	w.expectOutput(0, "Source: the controller", "check", "--strict")

	must(t, w.SetMachineUpdating(t.Context(), "m1", true))
	w.awaitBackups("m1")
	must(t, w.SetMachineUpdating(t.Context(), "m1", false))
	w.awaitBackups()

	must(t, w.DeleteMachine(t.Context(), "m0"))
	w.awaitBackups("m0")
	w.deleteOpenStackMachine("m0")
	w.awaitBackups() // CAPO has removed the member
	must(t, w.ReleaseMachine(t.Context(), "m0"))
	w.awaitObject("readyMembers", "2/2")

	c.Stop()
	w.command("restore").MustRun(t, 0)
	w.expectRestored()
	w.expectOtherPort(capoMonitor)
}

// realGit has Git own the timings from the start, give them up, and later adopt ours. It writes v1beta1 throughout.
func realGit(p *realPlane) {
	t, w := p.t, p.newWorkload()
	must(t, w.syncGit(&foreign))
	c := w.runElected()
	c.awaitState(w, lb.Tuned, lb.TimingsOwned)
	w.expectMonitor("HTTPS /readyz " + foreign.String())
	w.expectRealRest()
	if plan := w.expectOutput(0, "x-k8s.io/v1beta1", "plan"); !strings.Contains(plan, "apiServerLoadBalancer:") {
		t.Errorf("the YAML is not in the version that Git has:\n%s", plan)
	}

	must(t, w.syncGit(nil))
	if p.Generation == kube.CAPO015 { // its conversion keeps what Git has dropped
		w.awaitObject("message", "which no manager claims", "conversion-data")
		w.annotate(kube.OpenStackCluster, "cluster.x-k8s.io/conversion-data", nil)
		must(t, w.Set(t.Context(), kube.OpenStackCluster, nil, append(p.Generation.LoadBalancerPath(), "monitor")...))
	}
	w.awaitMonitor(tunedMonitor)
	c.awaitState(w, lb.Tuned, lb.InSync) // a change that is still under way would take in the next one's Event
	w.expectAdoption(tuned)
	c.Stop()
	w.command("restore").MustRun(t, 0)
	w.expectMonitor("TCP " + foreign.String())
}
