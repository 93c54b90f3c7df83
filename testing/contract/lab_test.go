//go:build e2e

package contract

import (
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestLab(t *testing.T) {
	l := lab.MustOpen(t)
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, onLab(t, l))
		})
	}
}

func onLab(t *testing.T, l *lab.Lab) *cloud {
	credential, err := l.ReadAuth("lab-appcred")
	must(t, err)
	c := &cloud{api: l.API, password: l.Auth, credential: credential, release: simcloud.OVN8}
	if l.HasOldOVNProvider() {
		c.release = simcloud.OVN3
	}
	c.create = func(t *testing.T, provider string, ports int) *balancer { return labBalancer(t, l, provider, ports) }
	c.newProject = func(t *testing.T) *cloud {
		project := l.MustProject(t)
		other := onLab(t, project.Lab)
		other.setMonitorQuota = func(n int) error { return project.SetMonitorQuota(t.Context(), n) }
		return other
	}
	return c
}

func labBalancer(t *testing.T, l *lab.Lab, provider string, ports int) *balancer {
	servers := member.MustStartGroup(t, 3)
	spec := lab.Spec{Provider: provider, Members: servers.Addresses(), MemberSubnet: provider == "ovn", AdditionalPorts: []int{8443}[:ports-1]}
	made := l.MustCreate(t, spec)
	b := &balancer{
		t: t, api: l.API, id: made.ID, name: made.Name, pool: made.PoolID, pools: []string{made.PoolID}, members: made.MemberIDs,
		hold: made.Hold, failChanges: made.FailChanges,
	}
	for _, port := range spec.AdditionalPorts {
		b.pools = append(b.pools, made.PoolIDs[port])
	}
	b.setReady = func(i int, ready bool) error {
		return servers[i].Set(map[bool]member.Mode{true: member.Ready, false: member.NotReady}[ready])
	}
	b.isUp = func(i int) (bool, error) {
		status, err := made.HAProxyStatus()
		return !strings.HasPrefix(status[b.members[i]], "DOWN"), err
	}
	b.ovnCheck = func() (map[string]string, error) { return made.OVNCheck(t.Context()) }
	b.isBackend = func(i int) (bool, error) { return made.OVNHasBackend(t.Context(), servers[i].Address) }
	b.recordedError = func(i int) (bool, error) { return made.OVNRecordsError(t.Context(), b.members[i]) }
	return b
}
