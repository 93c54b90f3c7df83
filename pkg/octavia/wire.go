package octavia

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Octavia's objects, as far as we read them. gophercloud's own types cannot
// clear a monitor's fields or a member's tags, and follow the server's links.

type object struct {
	ID           string          `json:"id"`
	Name         string          `json:"name"`
	Provisioning lb.Provisioning `json:"provisioning_status"`
	Health       lb.Health       `json:"operating_status"`
}

func (o object) id() string { return o.ID }

type reference struct{ ID string }

type wireLoadBalancer struct {
	object
	ProjectID string   `json:"project_id"`
	Provider  string   `json:"provider"`
	VIP       string   `json:"vip_address"`
	VIPPortID string   `json:"vip_port_id"`
	UpdatedAt string   `json:"updated_at"`
	Tags      []string `json:"tags"`

	Description    string `json:"description"`
	AdditionalVIPs []struct {
		Address string `json:"ip_address"`
	} `json:"additional_vips"`
}

// maxAddresses bounds the additional VIPs, and the floating IPs, that are tried. Each that is silent costs seconds.
const maxAddresses = 8

func (w wireLoadBalancer) value() lb.LoadBalancer {
	var additional []string
	for _, vip := range w.AdditionalVIPs[:min(len(w.AdditionalVIPs), maxAddresses)] {
		additional = append(additional, vip.Address)
	}
	return lb.LoadBalancer{
		ID: w.ID, Name: w.Name, Description: w.Description, ProjectID: w.ProjectID, Provider: w.Provider,
		VIP: w.VIP, AdditionalVIPs: strings.Join(additional, " "), VIPPortID: w.VIPPortID,
		Provisioning: w.Provisioning, Health: w.Health, Revision: w.UpdatedAt,
	}
}

type wireListener struct {
	object
	Protocol      string      `json:"protocol"`
	Port          int         `json:"protocol_port"`
	PoolID        string      `json:"default_pool_id"`
	ConnectMillis int         `json:"timeout_member_connect"`
	ClientMillis  int         `json:"timeout_client_data"`
	MemberMillis  int         `json:"timeout_member_data"`
	Enabled       bool        `json:"admin_state_up"`
	AllowedCIDRs  []string    `json:"allowed_cidrs"`
	UpdatedAt     string      `json:"updated_at"`
	LoadBalancers []reference `json:"loadbalancers"`
}

type wirePool struct {
	object
	Algorithm     string      `json:"lb_algorithm"`
	MonitorID     string      `json:"healthmonitor_id"`
	Tags          []string    `json:"tags"`
	LoadBalancers []reference `json:"loadbalancers"`
	Persistence   *struct{}   `json:"session_persistence"`
	Members       []reference `json:"members"`
	ProjectID     string      `json:"project_id"`
}

type wireMonitor struct {
	object
	Type           lb.ProbeType `json:"type"`
	Delay          int          `json:"delay"`
	Timeout        int          `json:"timeout"`
	MaxRetries     int          `json:"max_retries"`
	MaxRetriesDown int          `json:"max_retries_down"`
	Path           string       `json:"url_path"`
	ExpectedCodes  string       `json:"expected_codes"`
	Method         string       `json:"http_method"`
	HTTPVersion    json.Number  `json:"http_version"`
	DomainName     string       `json:"domain_name"`
	Enabled        bool         `json:"admin_state_up"`
	Tags           []string     `json:"tags"`
	Pools          []reference  `json:"pools"`
	ProjectID      string       `json:"project_id"`
}

func (w wireMonitor) value() *lb.Monitor {
	m := &lb.Monitor{ID: w.ID, Name: w.Name, Disabled: !w.Enabled, Provisioning: w.Provisioning, Tags: w.Tags}
	m.Timing = lb.Timing{Delay: w.Delay, Timeout: w.Timeout, MaxRetries: w.MaxRetries, MaxRetriesDown: w.MaxRetriesDown}
	m.Type = w.Type
	if !speaksHTTP(w.Type) {
		return m
	}
	m.Path, m.ExpectedCodes, m.DomainName = w.Path, strings.ReplaceAll(w.ExpectedCodes, " ", ""), w.DomainName
	if w.Method != http.MethodGet {
		m.Method = w.Method
	}
	if version, _ := w.HTTPVersion.Float64(); version > 1 {
		m.HTTPVersion = "1.1"
	}
	return m
}

func (w wireMonitor) watches(poolID string) bool { return slices.Contains(w.Pools, reference{poolID}) }

func speaksHTTP(t lb.ProbeType) bool { return t == lb.HTTPS || t == "HTTP" }

type wireMember struct {
	object
	Address string   `json:"address"`
	Port    int      `json:"protocol_port"`
	Enabled bool     `json:"admin_state_up"`
	Backup  bool     `json:"backup"`
	Tags    []string `json:"tags"`

	MonitorAddress string `json:"monitor_address"`
	MonitorPort    int    `json:"monitor_port"`
}

func (w wireMember) value() lb.Member {
	return lb.Member{
		ID: w.ID, Name: w.Name, Address: w.Address, Port: w.Port, Provisioning: w.Provisioning,
		Health: w.Health, Disabled: !w.Enabled, Backup: w.Backup, Tags: w.Tags,
		CheckedElsewhere: cmp.Or(w.MonitorAddress, w.Address) != w.Address || cmp.Or(w.MonitorPort, w.Port) != w.Port,
	}
}

type wireTree struct {
	object
	Listeners []struct {
		Pools []struct {
			object
			Monitor *object  `json:"health_monitor"`
			Members []object `json:"members"`
		} `json:"pools"`
	} `json:"listeners"`
}
