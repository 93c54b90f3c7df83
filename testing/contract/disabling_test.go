package contract

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// providerSettles is long enough for the provider to have dealt with OVN's events after a change.
const providerSettles = 3 * time.Second

func (b *balancer) switchMember(i int, up bool) {
	b.t.Helper()
	b.change(http.MethodPut, "pools/"+b.pool+"/members/"+b.members[i], object{"admin_state_up": up})
}

func (b *balancer) updateListener() {
	b.t.Helper()
	listeners, err := b.api.Listeners(b.ctx(), b.id)
	must(b.t, err)
	b.change(http.MethodPut, "listeners/"+listeners[0].ID, object{"admin_state_up": true})
}

// expectBackend waits until the first member is, or is not, among OVN's backends, and sees that it stays so.
func (b *balancer) expectBackend(when string, want bool) {
	b.t.Helper()
	must(b.t, cloudapi.Poll(b.ctx(), fmt.Sprint("being a backend to be ", want, " ", when), func() (bool, error) {
		got, err := b.isBackend(0)
		return got == want, err
	}))
	time.Sleep(providerSettles)
	got, err := b.isBackend(0)
	must(b.t, err)
	equal(b.t, "still a backend "+when, got, want)
}

// awaitAgent waits until the provider's agent has replaced its record that a member is OFFLINE.
func (b *balancer) awaitAgent(i int) {
	b.t.Helper()
	must(b.t, cloudapi.Poll(b.ctx(), "the provider's agent", func() (bool, error) { return b.recordedError(i) }))
}

func testOVNDisabling(t *testing.T, c *cloud) {
	b := c.create(t, "ovn", 1)
	b.switchMember(0, false)
	if c.release == simcloud.OVN3 {
		b.expectBackend("after a disable", true)
		refuseMemberWithoutSubnet(t, b)
		return
	}
	b.expectBackend("after a disable", false)
	b.awaitAgent(0)
	b.switchMember(0, true)
	b.expectBackend("after an enable", false)
	b.updateListener()
	b.expectBackend("after an update of the listener", true)

	b.switchMember(0, false)
	b.expectBackend("after another disable", false)
	b.awaitAgent(0)
	b.switchMember(1, false)
	b.expectBackend("after another member's disable", true)
	b.awaitAgent(1)
	b.switchMember(0, true)
	b.switchMember(1, true)
	b.updateListener()

	b.switchMember(0, false)
	b.expectBackend("after a first disable", false)
	b.awaitAgent(0)
	b.switchMember(0, false)
	b.switchMember(0, true)
	b.updateListener()
	b.expectBackend("after a second disable, an enable and an update of the listener", false)
	equal(t, "its status", b.statuses()[:len("OFFLINE")], "OFFLINE")
}

func refuseMemberWithoutSubnet(t *testing.T, b *balancer) {
	members, err := b.api.Members(b.ctx(), b.pool)
	must(t, err)
	// The address has a port in Neutron already, which the provider asks for.
	var reply struct{ Member cloudapi.Resource }
	path := "pools/" + b.pool + "/members"
	must(t, b.api.Change(b.ctx(), b.id, http.MethodPost, path, wrap(path, object{"address": members[0].Address, "protocol_port": 1}), &reply))
	refused(t, b.send(http.MethodPut, path+"/"+reply.Member.ID, object{"admin_state_up": false}), http.StatusInternalServerError, "valid IP address from Unset")
}
