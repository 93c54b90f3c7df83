package simcloud

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// collections are the routes that name no load balancer in their path.
var collections = map[string]func(*call) reply{
	"GET loadbalancers":   (*call).listBalancers,
	"GET listeners":       (*call).listListeners,
	"GET pools":           (*call).listPools,
	"GET healthmonitors":  (*call).listMonitors,
	"POST healthmonitors": (*call).createMonitor,
	"GET quotas/ID":       (*call).showQuota,
}

// The kinds of object, as Octavia's messages name them.
const (
	kindBalancer = "Load Balancer"
	kindListener = "Listener"
	kindPool     = "Pool"
	kindMonitor  = "Health Monitor"
)

// resources are the routes whose first id is that of an object of some kind.
var resources = map[string]struct {
	kind  string
	serve func(*call, *State, *Pool) reply
}{
	"GET loadbalancers/ID":          {kindBalancer, (*call).showBalancer},
	"GET loadbalancers/ID/status":   {kindBalancer, (*call).showTree},
	"GET loadbalancers/ID/statuses": {kindBalancer, (*call).showTree},
	"GET listeners/ID":              {kindListener, (*call).showListener},
	"PUT listeners/ID":              {kindListener, (*call).updateListener},
	"GET pools/ID":                  {kindPool, (*call).showPool},
	"PUT pools/ID":                  {kindPool, (*call).updatePool},
	"GET pools/ID/members":          {kindPool, (*call).listMembers},
	"POST pools/ID/members":         {kindPool, (*call).createMember},
	"PUT pools/ID/members":          {kindPool, (*call).updateMembers},
	"GET pools/ID/members/ID":       {kindPool, (*call).showMember},
	"PUT pools/ID/members/ID":       {kindPool, (*call).updateMember},
	"DELETE pools/ID/members/ID":    {kindPool, (*call).deleteMember},
	"GET healthmonitors/ID":         {kindMonitor, (*call).showMonitor},
	"PUT healthmonitors/ID":         {kindMonitor, (*call).updateMonitor},
	"DELETE healthmonitors/ID":      {kindMonitor, (*call).deleteMonitor},
}

func (x *call) octavia() reply {
	if !slices.Contains(x.options.Regions, x.Region) {
		return refuse(http.StatusNotFound, "Not Found")
	}
	if x.Route == "GET /" {
		return x.versions()
	}
	if x.caller = x.bearer(x.token, x.At); x.caller == nil {
		return unauthorized()
	}
	if x.Request.Project = x.caller.Name; x.caller.Forbidden {
		return forbidden()
	}
	if serve, ok := collections[x.Route]; ok {
		return serve(x)
	}
	if route, ok := resources[x.Route]; ok {
		return x.with(route.kind, x.ids[0], route.serve)
	}
	return refuse(http.StatusNotFound, "Not Found")
}

// with finds an object that the caller may see, and serves the request on it.
func (x *call) with(kind, id string, serve func(*call, *State, *Pool) reply) reply {
	s := x.owners[id]
	if s == nil || x.owners[s.ID] == nil || s.Region != x.Region {
		return notFound(kind, id)
	}
	x.advance(s, x.At)
	if s.kindOf(id) != kind {
		return notFound(kind, id)
	}
	if x.LoadBalancerID = s.ID; !x.maySee(s.ProjectID) {
		return forbidden()
	}
	if x.fault.NoEffect {
		s = s.clone()
	}
	return serve(x, s, s.poolOf(id))
}

func (s *State) kindOf(id string) string {
	switch p := s.poolOf(id); {
	case id == s.ID:
		return kindBalancer
	case p == nil:
		return ""
	case id == p.ID:
		return kindPool
	case id == p.Listener.ID:
		return kindListener
	}
	return kindMonitor
}

func (x *call) maySee(projectID string) bool { return x.caller.Admin || x.caller.ID == projectID }

func (x *call) endpoint() string { return x.origin + "/load-balancer/" + x.Region + "/" + x.Interface }

func (x *call) versions() reply {
	var versions []object
	links := []object{{"href": x.endpoint() + "/v2", "rel": "self"}}
	for minor := range x.options.APIMinor + 1 {
		versions = append(versions, object{"id": fmt.Sprintf("v2.%d", minor), "status": "SUPPORTED", "links": links})
	}
	versions[len(versions)-1]["status"] = "CURRENT"
	return found("versions", versions)
}

func (x *call) showQuota() reply {
	if !x.maySee(x.ids[0]) {
		return forbidden()
	}
	quotas := x.quotasOf(x.ids[0])
	return found("quota", object{
		"load_balancer": -1, "listener": -1, "member": quotas.MemberQuota, "pool": -1, "l7policy": -1, "l7rule": -1,
		"health_monitor": quotas.MonitorQuota,
	})
}

func (c *Cloud) quotasOf(projectID string) Project {
	for _, p := range c.projects {
		if p.ID == projectID {
			return *p
		}
	}
	return Project{MonitorQuota: -1, MemberQuota: -1}
}

// immutable refuses a write to a load balancer that is not ACTIVE. A write to a
// monitor or a member passes its pool too, which ERROR locks as well as PENDING does.
func immutable(s *State, parent *Pool) (reply, bool) {
	const text = "%s %s is immutable and cannot be updated."
	if parent != nil && parent.Provisioning != lb.Active {
		return refuse(http.StatusConflict, text, kindPool, parent.ID), true
	}
	if s.Provisioning != lb.Active {
		return refuse(http.StatusConflict, text, kindBalancer, s.ID), true
	}
	return reply{}, false
}

func found(key string, value any) reply {
	return reply{status: http.StatusOK, body: object{key: value}}
}

func created(key string, value any) reply {
	return reply{status: http.StatusCreated, body: object{key: value}}
}

func refuse(status int, format string, args ...any) reply {
	if status == http.StatusUnauthorized {
		return unauthorized()
	}
	code := "Client"
	if status >= http.StatusInternalServerError {
		code = "Server"
	}
	return reply{status: status, body: object{"faultcode": code, "faultstring": fmt.Sprintf(format, args...), "debuginfo": nil}}
}

func notFound(kind, id string) reply {
	return refuse(http.StatusNotFound, "%s %s not found.", kind, id)
}

func forbidden() reply {
	return refuse(http.StatusForbidden, "Policy does not allow this request to be performed.")
}

func duplicateEntry() reply {
	return refuse(http.StatusInternalServerError, "(pymysql.err.IntegrityError) Duplicate entry for key 'PRIMARY'")
}

func unsupportedByOVN(format string, args ...any) reply {
	return refuse(http.StatusNotImplemented, "Provider 'ovn' does not support a requested option: "+format, args...)
}
