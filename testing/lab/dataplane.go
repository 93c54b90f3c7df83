package lab

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// Hold keeps an amphora load balancer's changes pending, or lets them go.
func (b *LoadBalancer) Hold(on bool) error { return b.steer("hold", on) }

// SlowChanges makes each of an amphora load balancer's changes take 12 s more to reach HAProxy.
func (b *LoadBalancer) SlowChanges(on bool) error { return b.steer("slow", on) }

// FailChanges makes an amphora load balancer's changes end in ERROR.
func (b *LoadBalancer) FailChanges(on bool) error { return b.steer("fail", on) }

// LoseHeartbeats freezes the statuses that Octavia shows for an amphora load balancer's members.
func (b *LoadBalancer) LoseHeartbeats(on bool) error { return b.steer("silent", on) }

// ImitateOldImage makes an amphora a stand-in for one from before Octavia 9.1, which
// reports no member as DRAINING and forgets the members' health at each reload.
func (b *LoadBalancer) ImitateOldImage() error { return b.steer("old-image", true) }

func (b *LoadBalancer) steer(name string, on bool) error {
	path := filepath.Join(b.lab.Dir, name+"-"+b.ID)
	if on {
		return os.WriteFile(path, nil, 0o600)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// HAProxyConfig returns the configuration that an amphora load balancer is serving.
func (b *LoadBalancer) HAProxyConfig() (string, error) {
	data, err := os.ReadFile(filepath.Join(b.lab.Dir, "amp", b.ID, "haproxy.cfg"))
	return string(data), err
}

// HAProxyStatus returns HAProxy's own view of the members, by id, with none of
// a heartbeat's lag: "UP", "UP 1/2", "DOWN", "DOWN 1/2", "MAINT" or "no check".
// It can fail for a moment during a reload.
func (b *LoadBalancer) HAProxyStatus() (map[string]string, error) {
	servers, err := b.HAProxyServers()
	if err != nil {
		return nil, err
	}
	status := map[string]string{}
	for id, server := range servers {
		status[id] = server.Status
	}
	return status, nil
}

// HAProxyServer is a member as the running HAProxy has it.
type HAProxyServer struct {
	// Status is as in HAProxyStatus.
	Status string
	// Backup servers get connections only while no other is up.
	Backup bool
}

// HAProxyServers is HAProxyStatus, and also says which members are backups.
func (b *LoadBalancer) HAProxyServers() (map[string]HAProxyServer, error) {
	conn, err := net.Dial("unix", filepath.Join(b.lab.Dir, "amp", b.ID+".sock"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second)) // the write reports a dead connection
	if _, err := io.WriteString(conn, "show stat -1 4 -1\n"); err != nil {
		return nil, err
	}
	return parseServers(conn)
}

func parseServers(statistics io.Reader) (map[string]HAProxyServer, error) {
	rows, err := csv.NewReader(statistics).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("read HAProxy's statistics: %w", err)
	}
	if len(rows) == 0 || !slices.Contains(rows[0], "status") {
		return nil, errors.New("HAProxy sent no statistics")
	}
	name, status, backup := slices.Index(rows[0], "svname"), slices.Index(rows[0], "status"), slices.Index(rows[0], "bck")
	servers := map[string]HAProxyServer{}
	for _, row := range rows[1:] {
		servers[row[name]] = HAProxyServer{Status: row[status], Backup: row[backup] == "1"}
	}
	return servers, nil
}

// nbctl runs ovn-nbctl on the lab's northbound database.
// findInOVN returns one column of the matching rows in the northbound ("nb") or the southbound ("sb") database.
func (l *Lab) findInOVN(ctx context.Context, database, table, column string, conditions ...string) (string, error) {
	socket := filepath.Join(l.Dir, "run", database+".sock")
	args := append([]string{"--timeout=30", "--db=unix:" + socket, "--bare", "--columns=" + column, "find", table}, conditions...)
	cmd := exec.CommandContext(ctx, "ovn-"+database+"ctl", args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// WaitForOVNProbes waits until OVN's own probes have passed these hosts. Octavia shows a member as ONLINE before that.
func (l *Lab) WaitForOVNProbes(ctx context.Context, hosts ...Host) error {
	return cloudapi.Poll(ctx, "OVN's probes to pass", func() (bool, error) {
		out, err := l.findInOVN(ctx, "sb", "service_monitor", "ip", "status=online")
		online := strings.Fields(out)
		return !slices.ContainsFunc(hosts, func(h Host) bool { return !slices.Contains(online, h.IP) }), err
	})
}

// OVNCheck returns the options of the API port's health check in OVN's
// northbound database: interval, timeout, failure_count and success_count.
func (b *LoadBalancer) OVNCheck(ctx context.Context) (map[string]string, error) {
	monitor, err := b.Monitor(ctx)
	if err != nil || monitor == nil {
		return nil, err
	}
	out, err := b.lab.findInOVN(ctx, "nb", "load_balancer_health_check", "options",
		fmt.Sprintf(`external_ids:"octavia:healthmonitor"=%q`, monitor.ID))
	options := map[string]string{}
	for option := range strings.FieldsSeq(out) {
		key, value, _ := strings.Cut(option, "=")
		options[key] = value
	}
	return options, err
}

// OVNHasBackend reports whether OVN's northbound database has this ADDRESS:PORT among the load balancer's backends.
func (b *LoadBalancer) OVNHasBackend(ctx context.Context, address string) (bool, error) {
	out, err := b.lab.findInOVN(ctx, "nb", "load_balancer", "vips", "name="+b.ID)
	return slices.Contains(strings.FieldsFunc(out, func(r rune) bool { return strings.ContainsRune("=, ", r) }), address), err
}
