package contract

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func sorted(tags []string) string { return strings.Join(slices.Sorted(slices.Values(tags)), " ") }

func testMonitorFields(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 1)
	path := b.monitorPath()
	invalid := func(text string, fields object) {
		t.Helper()
		refused(t, b.send(http.MethodPut, path, fields), http.StatusBadRequest, text)
	}
	invalid("Unknown attribute for argument health_monitor_.healthmonitor: type", object{"type": "TCP"})
	invalid("Value should be greater or equal to 0", object{"delay": -1})
	invalid("None is not a valid option for delay", object{"delay": nil})
	invalid("Value should be greater or equal to 1", object{"max_retries": 0})
	invalid("Value should be lower or equal to 10", object{"max_retries_down": 11})
	invalid("url_path is not a valid option for health monitors of type TCP", object{"url_path": nil})
	invalid("expected_codes is not a valid option for health monitors of type TCP", object{"expected_codes": "200"})
	invalid("maximum character requirement of 255", object{"tags": []string{strings.Repeat("x", 256)}})
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(nil)), http.StatusConflict, "This pool already has a health monitor")

	b.change(http.MethodDelete, path, nil)
	refused(t, b.send(http.MethodDelete, path, nil), http.StatusNotFound, "not found")
	equal(t, "the tree has a monitor", b.tree().Listeners[0].Pools[0].Monitor != nil, false)
	// A create takes a repeated tag for a second monitor.
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(object{"tags": []string{"a", "a"}})), http.StatusConflict, "already has a health monitor")
	b.change(http.MethodPost, "healthmonitors", b.newMonitor(object{"type": "HTTPS", "timeout": 9, "tags": []string{"a,b", "k=v/x:y"}}))
	m := b.monitor()
	equal(t, "defaults, and a timeout above the delay", m.Method+" "+m.ExpectedCodes+" "+m.String(), "GET 200 HTTPS / 1/9/2/2")

	path = b.monitorPath()
	invalid("Value must be a valid URL Path string", object{"url_path": "readyz"})
	invalid("Value should match the pattern", object{"expected_codes": "200-204,401"})
	invalid("'http_version' must be specified", object{"domain_name": "kubernetes.default"})
	invalid("http_version 1.0 is not a valid option", object{"domain_name": "kubernetes.default", "http_version": 1.0})
	b.change(http.MethodPut, path, object{"url_path": "/readyz", "delay": "3", "http_version": nil, "domain_name": nil})
	m = b.monitor()
	equal(t, "after a partial update", m.String(), "HTTPS /readyz 3/9/2/2")
	equal(t, "tags that an update leaves out", sorted(m.Tags), "a,b k=v/x:y")

	for _, tags := range [][]string{{"a", "b"}, {"c"}, {}} {
		b.change(http.MethodPut, "pools/"+b.pool, object{"tags": tags})
		equal(t, "pool tags", sorted(b.readPool(b.pool).Tags), sorted(tags))
	}
	refused(t, b.send(http.MethodPut, "pools/"+b.pool, object{"lb_algorithm": "SOURCE_IP_PORT"}), http.StatusNotImplemented, "SOURCE_IP_PORT")
	for _, path := range []string{path, "pools/" + b.pool} {
		refused(t, b.send(http.MethodPut, path, object{"tags": []string{"a", "a"}}), http.StatusInternalServerError, "Duplicate entry")
	}
}

func testLocking(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 2)
	path := b.monitorPath()
	other := "healthmonitors/" + b.readPool(b.pools[1]).MonitorID
	must(t, b.hold(true))
	must(t, b.send(http.MethodPut, path, object{"delay": 7}))

	m := b.monitor()
	equal(t, "pending monitor", m.Provisioning+" "+m.String(), "PENDING_UPDATE TCP 7/5/3/5")
	equal(t, "pool", b.readPool(b.pool).Provisioning, "PENDING_UPDATE")
	equal(t, "load balancer", b.read().Provisioning, "PENDING_UPDATE")
	poolBusy, balancerBusy := "Pool "+b.pool+" is immutable", "Load Balancer "+b.id+" is immutable"
	refused(t, b.send(http.MethodPut, path, object{"delay": 8}), http.StatusConflict, poolBusy)
	refused(t, b.send(http.MethodDelete, path, nil), http.StatusConflict, poolBusy)
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(nil)), http.StatusConflict, poolBusy)
	refused(t, b.send(http.MethodPut, b.memberPath(), object{"backup": true}), http.StatusConflict, poolBusy)
	refused(t, b.send(http.MethodPut, "pools/"+b.pool, object{"tags": []string{"a"}}), http.StatusConflict, balancerBusy)
	refused(t, b.send(http.MethodPut, other, object{"delay": 8}), http.StatusConflict, balancerBusy)
	must(t, b.hold(false))
	must(t, b.api.Settle(t.Context(), b.id))

	must(t, b.hold(true))
	must(t, b.send(http.MethodDelete, path, nil))
	equal(t, "monitor being deleted", b.monitor().Provisioning, "PENDING_DELETE")
	must(t, b.hold(false))
	must(t, b.api.Settle(t.Context(), b.id))
	equal(t, "after the delete", b.monitor().String(), "no monitor")
}

func testFailedChanges(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 1)
	failing := func(method, path string, fields object) {
		t.Helper()
		must(t, b.failChanges(true))
		b.change(method, path, fields) // the load balancer itself goes back to ACTIVE
		must(t, b.failChanges(false))
	}
	expect := func(when, want string) {
		t.Helper()
		m := b.monitor()
		equal(t, "after "+when, m.Provisioning+" "+m.String(), want)
	}
	path := b.monitorPath()

	b.change(http.MethodPut, path, object{"delay": 0})
	expect("a delay that HAProxy refuses", "ERROR TCP 0/5/3/5")
	b.change(http.MethodPut, path, object{"delay": 7})
	expect("the repair", "ACTIVE TCP 7/5/3/5")

	// A pool in ERROR locks its monitor until a write to the pool succeeds.
	failing(http.MethodPut, "pools/"+b.pool, object{"tags": []string{"a"}})
	pool := b.readPool(b.pool)
	equal(t, "after a failed pool update", pool.Provisioning+" "+sorted(pool.Tags), "ERROR a")
	refused(t, b.send(http.MethodDelete, path, nil), http.StatusConflict, "Pool "+b.pool+" is immutable")
	b.change(http.MethodPut, "pools/"+b.pool, object{"tags": []string{"a"}})

	failing(http.MethodDelete, path, nil)
	expect("a failed delete", "ERROR TCP 7/5/3/5")
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(nil)), http.StatusConflict, "already has a health monitor")
	b.change(http.MethodDelete, path, nil)
	failing(http.MethodPost, "healthmonitors", b.newMonitor(nil))
	expect("a failed create", "ERROR TCP 1/1/2/2")
	b.await("ONLINE", "NO_MONITOR NO_MONITOR NO_MONITOR")
}
