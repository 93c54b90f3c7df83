package simcloud

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"strconv"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

const monitorFields = "delay timeout max_retries max_retries_down http_method url_path expected_codes http_version domain_name"

var (
	pathPattern  = regexp.MustCompile(`^/\S*$`)
	codesPattern = regexp.MustCompile(`^(\d{3}(\s*,\s*\d{3})*)$|^(\d{3}-\d{3})$`)
)

func speaksHTTP(t lb.ProbeType) bool { return t == "HTTP" || t == lb.HTTPS }

func (f *form) monitor(m *lb.Monitor) {
	f.text("name", &m.Name)
	f.tags(&m.Tags)
	f.adminState(&m.Disabled)
	f.number("delay", &m.Delay, 0, math.MaxInt32)
	f.number("timeout", &m.Timeout, 0, math.MaxInt32)
	f.number("max_retries", &m.MaxRetries, 1, 10)
	f.number("max_retries_down", &m.MaxRetriesDown, 1, 10)
	f.matching("url_path", &m.Path, pathPattern, "Value must be a valid URL Path string")
	f.matching("expected_codes", &m.ExpectedCodes, codesPattern, "Value should match the pattern "+codesPattern.String())
	f.oneOf("http_method", &m.Method, "GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "PATCH", "CONNECT")
	if m.Method == http.MethodGet {
		m.Method = ""
	}
	f.text("domain_name", &m.DomainName)
	if version, isNumber := f.fields["http_version"].(float64); isNumber {
		f.fields["http_version"] = strconv.FormatFloat(version, 'f', 1, 64)
	}
	f.oneOf("http_version", &m.HTTPVersion, "1.0", "1.1")
	switch {
	case m.DomainName == "":
	case m.HTTPVersion == "":
		f.fail("Validation failure: 'http_version' must be specified when 'domain_name' is provided.")
	case m.HTTPVersion == "1.0":
		f.fail("http_version 1.0 is not a valid option for health monitors HTTP 1.1 domain name health check")
	}
	if speaksHTTP(m.Type) {
		m.Path, m.ExpectedCodes = cmp.Or(m.Path, "/"), cmp.Or(m.ExpectedCodes, "200")
		return
	}
	for _, name := range []string{"http_method", "url_path", "expected_codes"} {
		if f.has(name) {
			f.fail("%s is not a valid option for health monitors of type %s", name, m.Type)
		}
	}
}

func (x *call) createMonitor() reply {
	f := x.form("healthmonitor", monitorFields+" pool_id type project_id")
	f.require("pool_id", "type", "delay", "timeout", "max_retries")
	var poolID, kind string
	f.text("pool_id", &poolID)
	f.oneOf("type", &kind, "HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT", "SCTP")
	m := &lb.Monitor{}
	m.Type, m.MaxRetriesDown = lb.ProbeType(kind), 3
	f.monitor(m)
	if answer, refused := f.refusal(); refused {
		return answer
	}
	return x.with(kindPool, poolID, func(x *call, s *State, p *Pool) reply {
		if x.atMonitorQuota(s.ProjectID) {
			return refuse(http.StatusForbidden, "Quota has been met for resources: Health Monitor")
		}
		if answer, refused := immutable(s, p); refused {
			return answer
		}
		// Octavia takes any duplicate key in its database for a second monitor, a repeated tag too.
		if p.Monitor != nil || f.repeatsTag {
			return refuse(http.StatusConflict, "This pool already has a health monitor")
		}
		if s.NoMonitors {
			return refuse(http.StatusNotImplemented, "Provider '%s' does not support a requested action: This provider does not support creating health monitors.", s.Provider)
		}
		if s.isOVN() && m.Type != lb.TCP {
			return unsupportedByOVN("OVN provider does not support %s health monitor type. Supported types: UDP-CONNECT, TCP", m.Type)
		}
		m.ID, p.Monitor = x.newID(x.owners[s.ID]), m
		work := x.begin(s, p, &m.Provisioning, pendingCreate)
		work.onOVN = func() {
			s.ovn.forgetStatuses(p, work.due)
			work.renderOVNCheck(s)
		}
		return created("healthmonitor", monitorView(s, p))
	})
}

func (x *call) atMonitorQuota(projectID string) bool {
	quota, used := x.quotasOf(projectID).MonitorQuota, 0
	if quota < 0 {
		return false
	}
	for _, s := range x.byProject[projectID] {
		x.advance(s, x.At)
		for _, p := range s.Pools {
			if p.Monitor != nil {
				used++
			}
		}
	}
	return used >= quota
}

func (x *call) updateMonitor(s *State, p *Pool) reply {
	f, m := x.form("healthmonitor", monitorFields), *p.Monitor
	f.monitor(&m)
	if answer, refused := f.refusal(); refused {
		return answer
	}
	if answer, refused := immutable(s, p); refused {
		return answer
	}
	if f.repeatsTag {
		return duplicateEntry()
	}
	*p.Monitor = m
	work := x.begin(s, p, &p.Monitor.Provisioning, pendingUpdate)
	work.onOVN = func() {
		if work.renderOVNCheck(s); p.Applied == nil || s.ovn.release != OVN3 {
			return
		}
		for name, timing := range map[string]*int{
			"delay": &p.Applied.Delay, "timeout": &p.Applied.Timeout,
			"max_retries": &p.Applied.MaxRetries, "max_retries_down": &p.Applied.MaxRetriesDown,
		} {
			if !f.has(name) {
				*timing = Unset
			}
		}
	}
	return found("healthmonitor", monitorView(s, p))
}

func (x *call) deleteMonitor(s *State, p *Pool) reply {
	if answer, refused := immutable(s, p); refused {
		return answer
	}
	work := x.begin(s, p, &p.Monitor.Provisioning, pendingDelete)
	work.onOVN = func() {
		if work.renderOVNCheck(s); p != s.Pool() && s.ovn.release == OVN3 {
			p.Provisioning = pendingUpdate // the provider reports the wrong pool as done
		}
	}
	return reply{status: http.StatusNoContent}
}

// renderOVNCheck hands the monitor to OVN. Provider 3 then forgets to unlock the listener.
func (c *change) renderOVNCheck(s *State) {
	c.pool.render(c.due, true)
	if s.ovn.release == OVN3 {
		c.pool.Listener.Provisioning = pendingUpdate
	}
}
