package octavia

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

type fields = map[string]any

// Send makes the step's one write to the observed pool. It returns the id under which Octavia logged the request, if it says.
func (c *Client) Send(ctx context.Context, p lb.Priority, pool lb.Pool, step lb.Step) (requestID string, err error) {
	r := request{priority: p, method: http.MethodPut, id: &requestID}
	var what string
	switch step.Action {
	case lb.UpdatePool:
		body := fields{}
		if step.Tags != nil {
			body["tags"] = step.Tags
		}
		if step.Algorithm != "" {
			body["lb_algorithm"] = step.Algorithm
		}
		what, r.path, r.body = "update pool "+pool.ID, []string{"pools", pool.ID}, fields{"pool": body}
	case lb.UpdateMonitor:
		body := monitorFields(step.Monitor, pool.Monitor.Probe)
		what, r.path, r.body = "update monitor "+pool.Monitor.ID, []string{"healthmonitors", pool.Monitor.ID}, fields{"healthmonitor": body}
	case lb.CreateMonitor:
		body := monitorFields(step.Monitor, lb.Probe{})
		body["pool_id"], body["type"], body["name"] = pool.ID, step.Monitor.Type, step.Monitor.Name
		what, r.method, r.path, r.body = "create a monitor on pool "+pool.ID, http.MethodPost, []string{"healthmonitors"}, fields{"healthmonitor": body}
	case lb.DeleteMonitor:
		what, r.method, r.path = "delete monitor "+pool.Monitor.ID, http.MethodDelete, []string{"healthmonitors", pool.Monitor.ID}
	case lb.UpdateMember:
		m := step.Member
		what, r.path, r.body = "update member "+m.ID, []string{"pools", pool.ID, "members", m.ID}, fields{"member": memberFields(m, pool)}
	case lb.AddScouts:
		// Without additive_only this request would delete every other member.
		r.query = url.Values{"additive_only": {"true"}}
		what, r.path, r.body = "add scouts to pool "+pool.ID, []string{"pools", pool.ID, "members"}, fields{"members": scoutFields(step.Members, pool)}
	case lb.RemoveScout:
		what, r.method, r.path = "delete scout "+step.Member.ID, http.MethodDelete, []string{"pools", pool.ID, "members", step.Member.ID}
	case lb.UpdateListener:
		body := fields{"admin_state_up": true}
		if step.Intent == lb.SetIdleTimeouts {
			body = fields{"timeout_client_data": step.Idle.Client.Milliseconds(), "timeout_member_data": step.Idle.Member.Milliseconds()}
		}
		what, r.path, r.body = "update listener "+step.ListenerID, []string{"listeners", step.ListenerID}, fields{"listener": body}
	default:
		return "", fmt.Errorf("%s is not a step for Octavia", step.Action)
	}
	err = c.do(ctx, r)
	if errors.Is(err, lb.ErrNotFound) { // it was there when we looked
		err = failure(lb.ErrConflict, "somebody else has deleted it")
	}
	if err != nil {
		return "", fmt.Errorf("%.100s: %w", lb.Printable(what), err)
	}
	return requestID, nil
}

func monitorFields(m lb.Monitor, was lb.Probe) fields {
	body := fields{
		"delay": m.Delay, "timeout": m.Timeout, "max_retries": m.MaxRetries, "max_retries_down": m.MaxRetriesDown,
		"admin_state_up": !m.Disabled,
	}
	if m.Tags != nil { // left out, they stay as they are
		body["tags"] = m.Tags
	}
	if !speaksHTTP(m.Type) { // Octavia refuses the other fields, even as null
		return body
	}
	body["url_path"], body["expected_codes"], body["http_method"] = m.Path, m.ExpectedCodes, cmp.Or(m.Method, http.MethodGet)
	// Older APIs do not know these two, so they are sent only to set or clear them.
	if m.HTTPVersion != was.HTTPVersion || m.DomainName != was.DomainName {
		body["http_version"], body["domain_name"] = nil, nil
		if m.HTTPVersion != "" {
			body["http_version"] = 1.1
		}
		if m.DomainName != "" {
			body["domain_name"] = m.DomainName
		}
	}
	return body
}

// memberFields always has the admin state: without it OVN resets the member's status.
func memberFields(m lb.Member, pool lb.Pool) fields {
	body := fields{"admin_state_up": !m.Disabled, "tags": append([]string{}, m.Tags...)}
	if slices.ContainsFunc(pool.Members, func(was lb.Member) bool { return was.ID == m.ID && was.Backup != m.Backup }) {
		body["backup"] = m.Backup
	}
	return body
}

// scoutFields describes a scout for each member. Octavia knows an entry by its address and
// port, so a scout gets a port that none has, and is checked on the member's. Weight 0 keeps clients from it.
func scoutFields(members []lb.Member, pool lb.Pool) []fields {
	var scouts []fields
	entries, port := slices.Concat(pool.Members, pool.Scouts), 0
	taken := func(m lb.Member) bool { return m.Port == port }
	for _, m := range members {
		port++
		for slices.ContainsFunc(entries, taken) {
			port++
		}
		scouts = append(scouts, fields{
			"name": m.ScoutName(), "tags": []string{lb.ScoutTag}, "address": m.Address, "protocol_port": port, "monitor_port": m.Port, "weight": 0,
		})
	}
	return scouts
}
