//go:build e2e

package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
)

func TestAMachineIsDrainedOnEveryPort(t *testing.T) {
	t.Parallel()
	port, err := lab.FreePort()
	must(t, err)
	w := newWorkload(t, management(t, kube.CAPO012), kube.ClusterSpec{Annotations: tcpOnly}, placement{additionalPorts: []int{port}})
	w.awaitMembersOnline()
	// HAProxy's own view, of both ports.
	awaitBackups := func(want int) {
		t.Helper()
		eventually(t, fmt.Sprint(want, " backups"), func() (any, bool) {
			servers, _ := w.site.real.HAProxyServers() // it fails for a moment during a reload
			members, err := w.site.api.Members(t.Context(), w.site.real.PoolIDs[port])
			must(t, err)
			backups := 0
			for _, server := range servers {
				if server.Backup {
					backups++
				}
			}
			follows := slices.ContainsFunc(members, func(m cloudapi.Member) bool { return servers[m.ID].Backup && strings.HasSuffix(m.Name, "-m1") })
			return servers, len(servers) == 4 && backups == want && follows == (want > 0)
		})
	}
	c := w.run()
	c.awaitState(w, lb.Tuned, lb.InSync)
	must(t, w.SetMachineUpdating(t.Context(), "m1", true))
	awaitBackups(2)
	must(t, w.SetMachineUpdating(t.Context(), "m1", false))
	awaitBackups(0)
}
