package released

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// storedPool is a pool as a release left it. That release's code wrote its tags, and
// such pools are out there: add fixtures to testdata/pools, and never change one.
type storedPool struct {
	Name, Provider, Algorithm string
	// AtRest is set if the release had nothing left to do.
	AtRest  bool
	Tags    []string
	Monitor *struct {
		ID, Name string
		lb.Settings
		Disabled bool
		Tags     []string
	}
	Members []struct {
		ID, Name         string
		Backup, Disabled bool
		Tags             []string
		// ScoutPort is set for a scout, which is a second entry for the first member's server.
		ScoutPort int
	}
}

// addStoredPools gives each of the fixtures a load balancer of the same name.
func addStoredPools(w *world) map[string]*simcloud.LoadBalancer {
	paths, err := filepath.Glob("testdata/pools/*.yaml")
	if err != nil {
		w.t.Fatal(err)
	}
	ready, added := w.apiServer(member.Ready), map[string]*simcloud.LoadBalancer{}
	for _, path := range paths {
		var pools []storedPool
		readYAML(w.t, path, &pools)
		for _, stored := range pools {
			l := w.loadBalancer(simcloud.Spec{Name: stored.Name, Provider: stored.Provider, Members: make([]simcloud.MemberSpec, len(stored.Members))}, ready)
			l.Edit(stored.putInto)
			added[stored.Name] = l
		}
	}
	return added
}

func (stored storedPool) putInto(s *simcloud.State) {
	if stored.AtRest {
		s.Tags = append(s.Tags, "at-rest")
	}
	// On OVN, restore would wait for traffic to reach a member that it puts back, and there is none here.
	if stored.Provider != "ovn" || stored.AtRest {
		s.Tags = append(s.Tags, "restorable")
	}
	pool := s.Pool()
	pool.Algorithm, pool.Tags = stored.Algorithm, stored.Tags
	if m := stored.Monitor; m == nil {
		pool.Monitor = nil
	} else {
		pool.Monitor.ID, pool.Monitor.Name, pool.Monitor.Settings = m.ID, m.Name, m.Settings
		pool.Monitor.Disabled, pool.Monitor.Tags = m.Disabled, m.Tags
	}
	for i, m := range stored.Members {
		entry := pool.Members[i]
		entry.ID, entry.Name, entry.Backup, entry.Disabled, entry.Tags = m.ID, m.Name, m.Backup, m.Disabled, m.Tags
		if m.ScoutPort != 0 {
			entry.Address, entry.Port, entry.MonitorPort, entry.Weight = pool.Members[0].Address, m.ScoutPort, pool.Members[0].Port, 0
		}
	}
}

func TestStoredTags(t *testing.T) {
	var facts []string
	// run gives a command new copies of the pools, and notes what describe says of each afterwards.
	run := func(name, config string, describe func(result, *simcloud.Pool) []string, line string) {
		w := newWorld(t, simcloud.Options{OVN: simcloud.OVN8})
		pools := addStoredPools(w)
		args := append(strings.Fields(line), "--os-cloud=sim", "--cloud-qps=10000", "--config", w.file(config), "-o=json")
		for _, r := range lbhealth(t.Context(), args...).results(t) {
			for _, fact := range append(describe(r, pools[r.Cluster].State().Pool()), "is "+r.standing()) {
				facts = append(facts, fmt.Sprintf("%s: %s: %s", r.Cluster, name, fact))
			}
		}
	}
	// These are the settings under which the pools were written, so a new default does not show.
	const asReleased = `defaults: {expectedCodes: "200", timings: {delay: 5, timeout: 4, maxRetries: 2, maxRetriesDown: 2}}`
	// A new algorithm goes into the record of the original, so apply has to write all the records back.
	const newAlgorithm = asReleased + "\nproviders: {amphora: {poolAlgorithm: LEAST_CONNECTIONS}}"

	run("status", asReleased, describeMembers, "status --match=* --probe-endpoint=false")
	run("plan", asReleased, describeSteps, "plan --match=*")
	run("plan with the built-in settings", "version: 1", describeSteps, "plan --tag=at-rest")
	run("apply", newAlgorithm, describeTags, "apply --tag=at-rest --max-trials=100 --timeout=1m")
	run("restore", asReleased, describePool, "restore --tag=restorable --max-trials=100 --timeout=1m")
	run("restore --dry-run", asReleased, describeSteps, "restore --match=ovn-* --dry-run")
	compareWithGolden(t, "tags", facts)
}

func describeMembers(r result, _ *simcloud.Pool) []string {
	var members []string
	for _, m := range r.Members {
		switch {
		case m.Drained:
			members = append(members, "drained")
		case m.SetAside:
			members = append(members, "set aside")
		case m.Returning:
			members = append(members, "returning")
		default:
			members = append(members, "plain")
		}
	}
	return []string{"the members are " + strings.Join(members, ", ")}
}

// describeSteps leaves out their order and number, which are not promised.
func describeSteps(r result, _ *simcloud.Pool) []string {
	var actions []string
	for _, step := range r.Steps {
		actions = append(actions, step.Action)
	}
	return []string{fmt.Sprint("the actions are ", slices.Compact(slices.Sorted(slices.Values(actions))))}
}

func describeTags(_ result, pool *simcloud.Pool) (facts []string) {
	for _, tag := range pool.Tags {
		facts = append(facts, "leaves the tag "+tag)
	}
	return facts
}

func describePool(_ result, pool *simcloud.Pool) []string {
	facts := []string{fmt.Sprintf("leaves the pool with %s, %d members and the tags %q", pool.Algorithm, len(pool.Members), pool.Tags)}
	if m := pool.Monitor; m != nil {
		facts = append(facts, fmt.Sprintf("leaves the monitor %q with %s, disabled %t and the tags %q", m.Name, asJSON(m.Settings), m.Disabled, m.Tags))
	}
	for _, m := range pool.Members {
		if m.Backup || m.Disabled || len(m.Tags) > 0 {
			facts = append(facts, fmt.Sprintf("leaves %s with backup %t, disabled %t and the tags %q", m.Name, m.Backup, m.Disabled, m.Tags))
		}
	}
	return facts
}
