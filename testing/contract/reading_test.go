package contract

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

const missingID = "00000000-0000-4000-8000-00000000dead"

func testIdentity(t *testing.T, c *cloud) {
	ctx := t.Context()
	var root struct{ Versions []struct{ ID, Status string } }
	must(t, c.api.DoWithToken(ctx, "", http.MethodGet, c.api.Endpoint+"/", nil, &root))
	newest := root.Versions[len(root.Versions)-1]
	equal(t, "newest version", newest.ID+" "+newest.Status, fmt.Sprintf("v2.%d CURRENT", newestAPI[c.release]))

	const text = "The request you have made requires authentication."
	for _, token := range []string{"", "junk"} {
		refused(t, c.api.DoWithToken(ctx, token, http.MethodGet, "loadbalancers", nil, nil), http.StatusUnauthorized, text)
	}
	wrong := c.password
	wrong.Password = "wrong"
	_, err := cloudapi.Login(ctx, wrong, c.transport)
	refused(t, err, http.StatusUnauthorized, text)

	byCredential, err := cloudapi.Login(ctx, c.credential, c.transport)
	must(t, err)
	equal(t, "project of the application credential", byCredential.ProjectID, c.api.ProjectID)
	must(t, byCredential.Do(ctx, http.MethodGet, "healthmonitors?limit=1", nil, nil))
}

type treeNode struct {
	cloudapi.Resource
	Type                      string
	Listeners, Pools, Members []treeNode
	Monitor                   *treeNode `json:"health_monitor"`
}

func (b *balancer) tree() treeNode {
	b.t.Helper()
	var reply struct {
		Statuses struct{ LoadBalancer treeNode }
	}
	must(b.t, b.api.Do(b.ctx(), http.MethodGet, "loadbalancers/"+b.id+"/status", nil, &reply))
	return reply.Statuses.LoadBalancer
}

func testReading(t *testing.T, c *cloud) {
	b := c.create(t, "amphora", 1)
	b.await("ONLINE", "ONLINE ONLINE ONLINE")
	equal(t, "provider", b.read().Provider, "amphora")
	listeners, err := c.api.Listeners(t.Context(), b.id)
	must(t, err)
	equal(t, "listeners", len(listeners), 1)
	equal(t, "default pool", listeners[0].PoolID, b.pool)
	equal(t, "timeout_member_connect", listeners[0].TimeoutMemberConnect, 5000)
	monitor := b.monitor()
	equal(t, "monitor", monitor.String(), "TCP 10/5/3/5")
	equal(t, "the pool's monitor", b.readPool(b.pool).MonitorID, monitor.ID)

	var raw struct{ HealthMonitor object }
	must(t, c.api.Do(t.Context(), http.MethodGet, b.monitorPath(), nil, &raw))
	for _, field := range []string{"http_method", "url_path", "expected_codes", "http_version", "domain_name"} {
		value, present := raw.HealthMonitor[field]
		equal(t, field+" is null", present && value == nil, true)
	}

	pool := b.tree().Listeners[0].Pools[0]
	equal(t, "pool in the tree", pool.ID+" "+pool.Operating, b.pool+" ONLINE")
	equal(t, "monitor in the tree", pool.Monitor.ID+" "+pool.Monitor.Type, monitor.ID+" TCP")
	equal(t, "members in the tree", len(pool.Members), 3)

	for path, kind := range map[string]string{"loadbalancers": "Load Balancer", "pools": "Pool", "healthmonitors": "Health Monitor"} {
		refused(t, b.send(http.MethodGet, path+"/"+missingID, nil), http.StatusNotFound, kind+" "+missingID+" not found.")
	}
	refused(t, b.send(http.MethodGet, "healthmonitors?loadbalancer_id="+b.id, nil), http.StatusBadRequest, "duplicate or invalid")
	refused(t, b.send(http.MethodGet, "loadbalancers?marker="+missingID, nil), http.StatusBadRequest, "pagination marker")
	refused(t, b.send(http.MethodGet, "loadbalancers?id=a&id=b", nil), http.StatusInternalServerError, "Illegal parameter")
	equal(t, "found by name in another case", len(list(t, c, "loadbalancers?name="+strings.ToUpper(b.name)).LoadBalancers), 1)
	equal(t, "found by part of a name", len(list(t, c, "loadbalancers?name="+b.name[1:]).LoadBalancers), 0)

	b.change(http.MethodPut, b.memberPath(), object{"backup": true, "tags": []string{"drained"}})
	var reply struct{ Member cloudapi.Member }
	must(t, c.api.Do(t.Context(), http.MethodGet, b.memberPath(), nil, &reply))
	equal(t, "a backup's status and tags", reply.Member.Operating+" "+strings.Join(reply.Member.Tags, " "), "ONLINE drained")
	equal(t, "backup", reply.Member.Backup, true)
}

type page struct {
	LoadBalancers []cloudapi.LoadBalancer
	Links         []struct{ Href, Rel string } `json:"loadbalancers_links"`
}

func list(t *testing.T, c *cloud, path string) (p page) {
	t.Helper()
	must(t, c.api.Do(t.Context(), http.MethodGet, path, nil, &p))
	return p
}

func (p page) next() string {
	for _, link := range p.Links {
		if link.Rel == "next" {
			return link.Href
		}
	}
	return ""
}

func testProjectAndList(t *testing.T, outsider *cloud) {
	c := outsider.newProject(t)
	b, second := c.create(t, "amphora", 1), c.create(t, "amphora", 1)

	const policy = "Policy does not allow this request to be performed."
	refused(t, outsider.api.Do(t.Context(), http.MethodGet, "loadbalancers/"+b.id, nil, nil), http.StatusForbidden, policy)
	refused(t, outsider.api.Do(t.Context(), http.MethodGet, "loadbalancers?project_id="+c.api.ProjectID, nil, nil), http.StatusForbidden, policy)
	equal(t, "load balancers in the project", len(list(t, c, "loadbalancers?project_id="+c.api.ProjectID).LoadBalancers), 2)

	// The next link forgets the name, and a full last page has one too.
	last := list(t, c, list(t, c, "loadbalancers?limit=1&name="+b.name).next())
	if len(last.LoadBalancers) != 1 || last.LoadBalancers[0].ID != second.id {
		t.Fatalf("second page: got %+v, want %s", last.LoadBalancers, second.id)
	}
	beyond := list(t, c, last.next())
	equal(t, "entries beyond the last page", len(beyond.LoadBalancers), 0)
	equal(t, "link beyond the last page", beyond.next(), "")

	const quotaMet = "Quota has been met for resources: Health Monitor"
	must(t, c.setMonitorQuota(2))
	var reply struct{ Quota map[string]int }
	must(t, c.api.Do(t.Context(), http.MethodGet, "quotas/"+c.api.ProjectID, nil, &reply))
	equal(t, "quota", reply.Quota["health_monitor"], 2)
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(nil)), http.StatusForbidden, quotaMet)
	b.change(http.MethodDelete, b.monitorPath(), nil)
	b.change(http.MethodPost, "healthmonitors", b.newMonitor(nil))

	// Over the quota, a monitor that is deleted cannot be put back.
	must(t, c.setMonitorQuota(1))
	b.change(http.MethodDelete, b.monitorPath(), nil)
	refused(t, b.send(http.MethodPost, "healthmonitors", b.newMonitor(nil)), http.StatusForbidden, quotaMet)
}
