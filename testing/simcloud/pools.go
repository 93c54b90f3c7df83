package simcloud

import (
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const memberFields = "weight backup monitor_port"

func (x *call) updatePool(s *State, p *Pool) reply {
	f, next := x.form("pool", "lb_algorithm description"), *p
	f.text("name", &next.Name)
	f.tags(&next.Tags)
	f.oneOf("lb_algorithm", &next.Algorithm, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
	if answer, refused := f.refusal(); refused {
		return answer
	}
	if answer, refused := immutable(s, nil); refused {
		return answer
	}
	switch forOVN := next.Algorithm == "SOURCE_IP_PORT"; {
	case f.repeatsTag:
		return duplicateEntry()
	case s.isOVN() && !forOVN:
		return unsupportedByOVN("OVN provider does not support %s algorithm", next.Algorithm)
	case !s.isOVN() && forOVN:
		return refuse(http.StatusNotImplemented,
			"Provider '%s' does not support a requested option: Amphora provider does not support SOURCE_IP_PORT algorithm.", s.Provider)
	}
	*p = next
	x.begin(s, p, &p.Provisioning, pendingUpdate).onOVN = func() { p.Listener.Provisioning = pendingUpdate }
	return found("pool", poolView(s, p))
}

func (x *call) updateListener(s *State, p *Pool) reply {
	f, millis := x.form("listener", "timeout_member_connect timeout_client_data timeout_member_data description"), int(p.Listener.ConnectTimeout.Milliseconds())
	f.number("timeout_member_connect", &millis, 0, math.MaxInt32)
	client, member := int(p.Listener.Idle.Client.Milliseconds()), int(p.Listener.Idle.Member.Milliseconds())
	f.number("timeout_client_data", &client, 0, math.MaxInt32)
	f.number("timeout_member_data", &member, 0, math.MaxInt32)
	if answer, refused := f.refusal(); refused {
		return answer
	}
	if answer, refused := immutable(s, nil); refused {
		return answer
	}
	p.Listener.ConnectTimeout = time.Duration(millis) * time.Millisecond
	p.Listener.Idle = lb.IdleTimeouts{Client: time.Duration(client) * time.Millisecond, Member: time.Duration(member) * time.Millisecond}
	work := x.begin(s, p, &p.Listener.Provisioning, pendingUpdate)
	if f.has("admin_state_up") {
		work.refreshesOVN(s)
	}
	return found("listener", listenerView(s, p))
}

func (f *form) member(m *Member) {
	f.text("name", &m.Name)
	f.tags(&m.Tags)
	f.adminState(&m.Disabled)
	f.flag("backup", &m.Backup)
	f.number("weight", &m.Weight, 0, 256)
	if f.has("monitor_port") && f.fields["monitor_port"] == nil {
		m.MonitorPort = 0
		return
	}
	f.number("monitor_port", &m.MonitorPort, 1, math.MaxUint16)
}

// refuseMember gives the reasons that a POST and a PUT share.
func refuseMember(f *form, s *State, p *Pool) (reply, bool) {
	if answer, refused := f.refusal(); refused {
		return answer, true
	}
	if answer, refused := immutable(s, p); refused {
		return answer, true
	}
	if s.isOVN() && f.fields["monitor_port"] != nil {
		return unsupportedByOVN("OVN Load Balancer does not support different member monitor address or port."), true
	}
	return reply{}, false
}

const newMemberFields = memberFields + " address protocol_port subnet_id project_id"

func (f *form) newMember() (spec MemberSpec) {
	f.require("address", "protocol_port")
	f.text("address", &spec.Address)
	f.number("protocol_port", &spec.Port, 1, math.MaxUint16)
	f.member(&Member{})
	return spec
}

func (p *Pool) memberAt(address string, port int) *Member {
	for _, m := range p.Members {
		if m.Address == address && m.Port == port {
			return m
		}
	}
	return nil
}

func (x *call) addMemberOf(f *form, s *State, p *Pool) *Member {
	m := x.addMember(s, p, f.newMember())
	m.Name, m.Tags, m.NoSubnet = "", nil, f.fields["subnet_id"] == nil
	f.member(m)
	return m
}

// overMemberQuota refuses so many more members, if the project has no room for them.
func (x *call) overMemberQuota(projectID string, more int) (reply, bool) {
	for _, s := range x.byProject[projectID] {
		for _, p := range s.Pools {
			more += len(p.Members)
		}
	}
	quota := x.quotasOf(projectID).MemberQuota
	return refuse(http.StatusForbidden, "Quota has been met for resources: Member"), quota >= 0 && more > quota
}

func (x *call) createMember(s *State, p *Pool) reply {
	f := x.form("member", newMemberFields)
	spec := f.newMember()
	if answer, refused := refuseMember(f, s, p); refused {
		return answer
	}
	if answer, refused := x.overMemberQuota(s.ProjectID, 1); refused {
		return answer
	}
	if p.memberAt(spec.Address, spec.Port) != nil {
		return refuse(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %d", spec.Address, spec.Port)
	}
	m := x.addMemberOf(f, s, p)
	x.begin(s, p, &m.Provisioning, pendingCreate).refreshesOVN(s)
	return created("member", memberView(s, m))
}

// updateMembers is the batch update, as far as it adds members to an amphora's pool.
func (x *call) updateMembers(s *State, p *Pool) reply {
	var body struct{ Members []object }
	if json.Unmarshal([]byte(x.Body), &body) != nil || x.Query.Has("additive_only") && x.options.APIMinor < 11 {
		return refuse(http.StatusBadRequest, "Invalid input")
	}
	notSimulated := refuse(http.StatusNotImplemented, "The simulator's batch update only adds members, and only on amphora.")
	if x.Query.Get("additive_only") != "true" || len(body.Members) == 0 || s.isOVN() {
		return notSimulated
	}
	var forms []*form
	for _, fields := range body.Members {
		f := x.formOf(fields, "members", newMemberFields)
		spec := f.newMember()
		if answer, refused := refuseMember(f, s, p); refused {
			return answer
		}
		if p.memberAt(spec.Address, spec.Port) != nil {
			return notSimulated
		}
		forms = append(forms, f)
	}
	if answer, refused := x.overMemberQuota(s.ProjectID, len(forms)); refused {
		return answer
	}
	var last *Member
	for _, f := range forms {
		last = x.addMemberOf(f, s, p)
		last.Provisioning = pendingCreate
	}
	x.begin(s, p, &last.Provisioning, pendingCreate).ofAllMembers = true
	return reply{status: http.StatusAccepted}
}

func (x *call) updateMember(s *State, p *Pool) reply {
	m := p.member(x.ids[1])
	if m == nil {
		return notFound("Member", x.ids[1])
	}
	f, next := x.form("member", memberFields), *m
	f.member(&next)
	if answer, refused := refuseMember(f, s, p); refused {
		return answer
	}
	if s.isOVN() && s.ovn.release == OVN3 && m.NoSubnet {
		return refuse(http.StatusInternalServerError, "Provider 'ovn' reports error: failed to detect a valid IP address from Unset")
	}
	*m = next
	work := x.begin(s, p, &m.Provisioning, pendingUpdate)
	if f.has("admin_state_up") {
		work.onOVN = func() { s.ovn.switchMember(p, m, work.due) }
	}
	return found("member", memberView(s, m))
}

func (x *call) deleteMember(s *State, p *Pool) reply {
	m := p.member(x.ids[1])
	if m == nil {
		return notFound("Member", x.ids[1])
	}
	if answer, refused := immutable(s, p); refused {
		return answer
	}
	x.begin(s, p, &m.Provisioning, pendingDelete).refreshesOVN(s)
	return reply{status: http.StatusNoContent}
}
