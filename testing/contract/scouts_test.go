package contract

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// A scout has its verdict while the member that it stands for is still in rotation, whatever that verdict is.
func testScouts(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 1)
	b.change(http.MethodDelete, b.monitorPath(), nil)
	b.change(http.MethodPost, "healthmonitors", b.newMonitor(object{"type": "HTTPS", "url_path": "/readyz", "delay": 10, "timeout": 4, "max_retries_down": 10}))
	b.await("ONLINE", "ONLINE ONLINE ONLINE")
	must(t, b.setReady(0, false))

	members, err := b.api.Members(b.ctx(), b.pool)
	must(t, err)
	var scouts []object
	for _, m := range members {
		i := slices.Index(b.members, m.ID)
		scouts = append(scouts, object{"name": fmt.Sprint("scout-", i), "address": m.Address, "protocol_port": i + 1, "monitor_port": m.Port, "weight": 0})
	}
	must(t, b.api.Change(b.ctx(), b.id, http.MethodPut, "pools/"+b.pool+"/members?additive_only=true", object{"members": scouts}, nil))

	statuses := map[string]string{}
	must(t, cloudapi.Poll(b.ctx(), "the scouts' verdict", func() (bool, error) {
		members, err = b.api.Members(b.ctx(), b.pool)
		for _, m := range members {
			statuses[m.Name] = m.Operating
		}
		return statuses["scout-0"] == "ERROR" && statuses["scout-1"] == "DRAINING" && statuses["scout-2"] == "DRAINING", err
	}))
	equal(t, "members and scouts", len(members), 6)
	up, err := b.isUp(0)
	must(t, err)
	equal(t, "the bad member is up", up, true)
}
