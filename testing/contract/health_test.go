package contract

import (
	"net/http"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// revised checks that the load balancer's updated_at moves across a step. It
// counts whole seconds, so the step must wait for the next.
func (b *balancer) revised(what string, want bool, step func()) {
	b.t.Helper()
	before := b.read().UpdatedAt
	time.Sleep(1100 * time.Millisecond)
	step()
	equal(b.t, "updated_at moved with "+what, b.read().UpdatedAt != before, want)
}

func testMemberHealth(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 1)
	swap := func(overrides object) {
		t.Helper()
		b.change(http.MethodDelete, b.monitorPath(), nil)
		overrides["type"], overrides["url_path"] = "HTTPS", "/readyz"
		b.change(http.MethodPost, "healthmonitors", b.newMonitor(overrides))
	}
	expectUp := func(when string, want bool) {
		t.Helper()
		up, err := b.isUp(0)
		must(t, err)
		equal(t, "the bad member is up "+when, up, want)
	}
	b.revised("a new monitor", true, func() { swap(object{"delay": 2, "timeout": 2}) })
	b.await("ONLINE", "ONLINE ONLINE ONLINE")

	b.revised("a first failing member", true, func() {
		must(t, b.setReady(0, false))
		b.await("DEGRADED", "ERROR ONLINE ONLINE")
	})
	// This is why a poller must look closer at every load balancer that is not ONLINE.
	b.revised("a second failing member", false, func() {
		must(t, b.setReady(1, false))
		b.await("DEGRADED", "ERROR ERROR ONLINE")
	})
	must(t, b.setReady(2, false))
	b.await("ERROR", "ERROR ERROR ERROR")
	listener := b.tree().Listeners[0]
	pool := listener.Pools[0]
	equal(t, "listener, pool and monitor", listener.Operating+" "+pool.Operating+" "+pool.Monitor.Operating, "ONLINE ERROR ONLINE")

	b.revised("a monitor update", true, func() { b.change(http.MethodPut, b.monitorPath(), object{"timeout": 1}) })
	expectUp("after an update", false)
	// Disabling the monitor opens the pool, and the same write can tag it.
	b.change(http.MethodPut, b.monitorPath(), object{"admin_state_up": false, "tags": []string{"opened"}})
	expectUp("under a disabled monitor", true)
	equal(t, "its tags", sorted(b.monitor().Tags), "opened")
	b.await("ONLINE", "NO_MONITOR NO_MONITOR NO_MONITOR")
	b.change(http.MethodPut, b.monitorPath(), object{"admin_state_up": true})
	b.await("ERROR", "ERROR ERROR ERROR")
	swap(object{"delay": 60, "max_retries_down": 10})
	expectUp("after a swap", true)
	b.await("ONLINE", "ONLINE ONLINE ONLINE")
}

// Whenever OVN reports on a member, its provider marks every part ACTIVE. That
// can cut short a wait or clear a pending status, so no single reading is final.
func testOVN(t *testing.T, c *cloud) {
	b := c.create(t, "ovn", 2)
	path := b.monitorPath()
	expectCheck := func(when, want string) {
		t.Helper()
		must(t, cloudapi.Poll(b.ctx(), "OVN's check to be "+want+" "+when, func() (bool, error) {
			o, err := b.ovnCheck()
			return o["interval"]+"/"+o["timeout"]+"/"+o["failure_count"]+"/"+o["success_count"] == want, err
		}))
	}
	expectCheck("at first", "10/5/3/5")

	// An update can end before the API has marked the pool pending. Only another one clears that mark.
	tag := func(id string) {
		t.Helper()
		must(t, cloudapi.Poll(b.ctx(), "an update that leaves the pool ACTIVE", func() (bool, error) {
			b.change(http.MethodPut, "pools/"+id, object{"tags": []string{"a"}})
			return b.readPool(id).Provisioning == "ACTIVE", nil
		}))
		equal(t, "the pool's tags", sorted(b.readPool(id).Tags), "a")
	}
	for _, id := range b.pools {
		b.revised("a pool update", true, func() { tag(id) })
	}
	expectCheck("after tagging the pools", "10/5/3/5")

	b.change(http.MethodPut, path, object{"delay": 3})
	equal(t, "what the API shows after a partial update", b.monitor().String(), "TCP 3/5/3/5")
	if c.release == simcloud.OVN3 {
		expectCheck("after a partial update", "3/Unset/Unset/Unset")
	} else {
		expectCheck("after a partial update", "3/5/3/5")
	}
	must(t, cloudapi.Poll(b.ctx(), "an update that leaves provider 3's listener pending", func() (bool, error) {
		b.change(http.MethodPut, path, object{"delay": 2, "timeout": 1, "max_retries_down": 2, "max_retries": 5})
		for _, listener := range b.tree().Listeners {
			if listener.Pools[0].ID == b.pool && listener.Provisioning == "PENDING_UPDATE" {
				return true, nil
			}
		}
		return c.release != simcloud.OVN3, nil
	}))
	expectCheck("after a full update", "2/1/2/5")

	const unsupported = "Provider 'ovn' does not support a requested option"
	https := b.newMonitor(object{"type": "HTTPS"})
	refused(t, b.send(http.MethodPost, "healthmonitors", https), http.StatusConflict, "already has a health monitor")
	refused(t, b.send(http.MethodPut, b.memberPath(), object{"monitor_port": 1}), http.StatusNotImplemented, unsupported)
	refused(t, b.send(http.MethodPut, "pools/"+b.pool, object{"lb_algorithm": "ROUND_ROBIN"}), http.StatusNotImplemented, unsupported)

	// With two pools, a deleted monitor can leave its pool locked.
	b = c.create(t, "ovn", 1)
	tag(b.pool)
	b.change(http.MethodDelete, b.monitorPath(), nil)
	must(t, cloudapi.Poll(b.ctx(), "the monitor to go", func() (bool, error) { return b.monitor() == nil, nil }))
	must(t, b.api.Settle(b.ctx(), b.id))
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(object{"type": "HTTPS"})), http.StatusNotImplemented, unsupported)
	equal(t, "what a refused monitor leaves", b.monitor().String(), "no monitor")
}
