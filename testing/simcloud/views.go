package simcloud

import (
	"cmp"
	"strconv"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

func (x *call) showBalancer(s *State, _ *Pool) reply { return found("loadbalancer", balancerView(s)) }
func (x *call) showListener(s *State, p *Pool) reply { return found("listener", listenerView(s, p)) }
func (x *call) showPool(s *State, p *Pool) reply     { return found("pool", poolView(s, p)) }
func (x *call) showMonitor(s *State, p *Pool) reply  { return found("healthmonitor", monitorView(s, p)) }

func (x *call) showMember(s *State, p *Pool) reply {
	m := p.member(x.ids[1])
	if m == nil {
		return notFound("Member", x.ids[1])
	}
	return found("member", memberView(s, m))
}

func (x *call) showTree(s *State, _ *Pool) reply {
	listeners := []object{}
	for _, p := range s.Pools {
		pool, members := node(p.ID, p.Name, p.Provisioning, p.Health), []object{}
		for _, m := range p.Members {
			member := node(m.ID, m.Name, m.Provisioning, m.Health)
			member["address"], member["protocol_port"] = m.Address, m.Port
			members = append(members, member)
		}
		pool["members"] = members
		if m := p.Monitor; m != nil {
			monitor := node(m.ID, m.Name, m.Provisioning, monitorHealth(p))
			monitor["type"] = m.Type
			pool["health_monitor"] = monitor
		}
		listener := node(p.Listener.ID, p.Name, p.Listener.Provisioning, listenerHealth(s, p))
		listener["pools"] = []object{pool}
		listeners = append(listeners, listener)
	}
	root := node(s.ID, s.Name, s.Provisioning, s.Health)
	root["listeners"] = listeners
	return found("statuses", object{"loadbalancer": root})
}

func node(id, name string, provisioning lb.Provisioning, health lb.Health) object {
	return object{"id": id, "name": name, "provisioning_status": provisioning, "operating_status": health}
}

// view adds to fields those that every kind of object has.
func view(s *State, fields, status object, tags []string) object {
	for key, value := range status {
		fields[key] = value
	}
	fields["project_id"], fields["tags"] = s.ProjectID, append([]string{}, tags...)
	fields["created_at"], fields["updated_at"] = timestamp(s.createdAt), timestamp(s.UpdatedAt)
	return fields
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }

func references(id string) []object { return []object{{"id": id}} }

// orNull stands for a column that is NULL until it is set.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func balancerView(s *State) object {
	var listeners, pools, vips []object
	for _, address := range s.AdditionalVIPs {
		vips = append(vips, object{"ip_address": address})
	}
	for _, p := range s.Pools {
		listeners, pools = append(listeners, object{"id": p.Listener.ID}), append(pools, object{"id": p.ID})
	}
	return view(s, object{
		"admin_state_up": true, "provider": s.Provider, "vip_address": s.VIP, "vip_port_id": s.vipPortID(), "listeners": listeners, "pools": pools,
		"description": s.Description, "additional_vips": vips,
	}, node(s.ID, s.Name, s.Provisioning, s.Health), s.Tags)
}

func listenerHealth(s *State, p *Pool) lb.Health {
	if s.isOVN() {
		return p.Health
	}
	return lb.Online
}

func listenerView(s *State, p *Pool) object {
	fields := view(s, object{
		"admin_state_up": true, "protocol": cmp.Or(p.Listener.Protocol, "TCP"), "protocol_port": p.Listener.Port, "default_pool_id": p.ID,
		"loadbalancers": references(s.ID), "timeout_member_connect": p.Listener.ConnectTimeout.Milliseconds(),
		"timeout_client_data": p.Listener.Idle.Client.Milliseconds(), "timeout_member_data": p.Listener.Idle.Member.Milliseconds(),
	}, node(p.Listener.ID, p.Name, p.Listener.Provisioning, listenerHealth(s, p)), s.Tags)
	fields["updated_at"] = timestamp(cmp.Or(p.Listener.UpdatedAt, s.createdAt))
	return fields
}

func poolView(s *State, p *Pool) object {
	members := []object{}
	for _, m := range p.Members {
		members = append(members, object{"id": m.ID})
	}
	fields := object{
		"admin_state_up": true, "protocol": "TCP", "lb_algorithm": p.Algorithm, "healthmonitor_id": nil,
		"loadbalancers": references(s.ID), "listeners": references(p.Listener.ID), "members": members,
	}
	if p.Monitor != nil {
		fields["healthmonitor_id"] = p.Monitor.ID
	}
	if fields["session_persistence"] = nil; p.Persistent {
		fields["session_persistence"] = object{"type": "SOURCE_IP"}
	}
	return view(s, fields, node(p.ID, p.Name, p.Provisioning, p.Health), p.Tags)
}

func memberView(s *State, m *Member) object {
	fields := object{
		"admin_state_up": !m.Disabled, "address": m.Address, "protocol_port": m.Port, "weight": m.Weight,
		"backup": m.Backup, "monitor_port": orNull(m.MonitorPort), "monitor_address": nil, "subnet_id": nil,
	}
	if !m.NoSubnet {
		fields["subnet_id"] = "00000000-0000-4000-8000-000000000000"
	}
	return view(s, fields, node(m.ID, m.Name, m.Provisioning, m.Health), m.Tags)
}

// monitorHealth says nothing about the members.
func monitorHealth(p *Pool) lb.Health {
	if p.Monitor.Disabled || p.Applied == nil {
		return lb.Offline
	}
	return lb.Online
}

func monitorView(s *State, p *Pool) object {
	m := p.Monitor
	version, _ := strconv.ParseFloat(m.HTTPVersion, 64) // 0 when there is none
	fields := object{
		"admin_state_up": !m.Disabled, "type": m.Type, "pools": references(p.ID),
		"delay": m.Delay, "timeout": m.Timeout, "max_retries": m.MaxRetries, "max_retries_down": m.MaxRetriesDown,
		"url_path": orNull(m.Path), "expected_codes": orNull(m.ExpectedCodes), "http_method": nil,
		"http_version": orNull(version), "domain_name": orNull(m.DomainName),
	}
	if speaksHTTP(m.Type) {
		fields["http_method"] = cmp.Or(m.Method, "GET")
	}
	return view(s, fields, node(m.ID, m.Name, m.Provisioning, monitorHealth(p)), m.Tags)
}
