package contract

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

func TestSimulator(t *testing.T) {
	for release, minor := range newestAPI {
		for name, test := range cases {
			t.Run(release.String()+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c := simulated(t, simcloud.New(simcloud.Options{ChangeTime: time.Second, OVN: release, OVNAgentLag: 10 * time.Second, APIMinor: minor}), simcloud.DefaultProject)
					c.release = release
					test(t, c)
				})
			})
		}
	}
}

func simulated(t *testing.T, sim *simcloud.Cloud, project string) *cloud {
	c := &cloud{transport: sim}
	file := sim.CloudsYAML("http://cloud.test", project)
	var err error
	c.password, err = cloudapi.ReadAuth(file, "sim")
	must(t, err)
	c.credential, err = cloudapi.ReadAuth(file, "sim-appcred")
	must(t, err)
	c.api, err = cloudapi.Login(t.Context(), c.password, sim)
	must(t, err)

	c.newProject = func(t *testing.T) *cloud { return simulated(t, sim, project+"-other") }
	c.setMonitorQuota = func(n int) error {
		sim.EditProject(project, func(p *simcloud.Project) { p.MonitorQuota = n })
		return nil
	}
	made := 0
	c.create = func(t *testing.T, provider string, ports int) *balancer {
		made++
		spec := simcloud.Spec{Cluster: fmt.Sprint("test/c", made), Project: project, Provider: provider, AdditionalPorts: []int{8443}[:ports-1]}
		return simulatedBalancer(t, c.api, sim.AddLoadBalancer(spec))
	}
	return c
}

func simulatedBalancer(t *testing.T, api *cloudapi.Client, l *simcloud.LoadBalancer) *balancer {
	b := &balancer{t: t, api: api, id: l.ID, name: l.Name, pool: l.PoolID}
	for _, p := range l.State().Pools {
		b.pools = append(b.pools, p.ID)
	}
	for _, m := range l.State().Pool().Members {
		b.members = append(b.members, m.ID)
	}
	b.hold = func(on bool) error { l.Hold(on); return nil }
	b.failChanges = func(on bool) error { l.FailChanges(on); return nil }
	b.setReady = func(member int, ready bool) error {
		l.SetAnswer(map[bool]simcloud.Answer{true: simcloud.Ready, false: simcloud.NotReady}[ready], member)
		return nil
	}
	b.isUp = func(member int) (bool, error) { return l.State().Pool().Members[member].Up, nil }
	b.isBackend = func(member int) (bool, error) {
		pool := l.State().Pool()
		return slices.Contains(pool.InRotation(), pool.Members[member]), nil
	}
	b.recordedError = func(member int) (bool, error) { return l.State().Pool().Members[member].Health == lb.Down, nil }
	b.ovnCheck = func() (map[string]string, error) {
		applied, options := l.State().Pool().Applied, map[string]string{}
		for name, n := range map[string]int{
			"interval": applied.Delay, "timeout": applied.Timeout, "failure_count": applied.MaxRetriesDown, "success_count": applied.MaxRetries,
		} {
			if options[name] = strconv.Itoa(n); n == simcloud.Unset {
				options[name] = "Unset"
			}
		}
		return options, nil
	}
	return b
}
