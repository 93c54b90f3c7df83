package simcloud

import (
	"slices"
)

// routeFloatingIPs is all that there is of Neutron.
const routeFloatingIPs = "GET network/v2.0/floatingips"

func (s *State) vipPortID() string { return "port-of-" + s.ID }

func (x *call) listFloatingIPs() reply {
	if x.caller = x.bearer(x.token, x.At); x.caller == nil {
		return unauthorized()
	}
	ips := []object{}
	for _, s := range x.balancers {
		if s.FloatingIP != "" && x.maySee(s.ProjectID) && slices.Contains(x.Query["port_id"], s.vipPortID()) {
			ips = append(ips, object{"port_id": s.vipPortID(), "floating_ip_address": s.FloatingIP})
		}
	}
	return found("floatingips", ips)
}
