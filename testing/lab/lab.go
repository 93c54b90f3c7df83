// Package lab drives the real OpenStack that the openstack-lab script starts.
// README.md says what in it is real.
package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// Cloud names the ordinary user's entry in a Lab's clouds.yaml.
const Cloud = "lab"

// Lab is a running lab, as the user of one project sees it.
type Lab struct {
	Dir string
	// CloudsFile is the path of a clouds.yaml that has Cloud.
	CloudsFile string
	Auth       cloudapi.Auth
	API        *cloudapi.Client

	facts struct {
		Ports     struct{ Neutron int }
		NetworkID string `json:"network_id"`
		SubnetID  string `json:"subnet_id"`
		// Script is the path of the openstack-lab that started the lab.
		Script      string
		OVNProvider string `json:"ovn_provider"`
	}
}

// Open logs in to the lab that LBHEALTH_LAB names.
func Open(ctx context.Context) (*Lab, error) {
	l := &Lab{Dir: os.Getenv("LBHEALTH_LAB")}
	if l.Dir == "" {
		return nil, errors.New("LBHEALTH_LAB is not set: run this under testing/lab/with-lab")
	}
	data, err := os.ReadFile(filepath.Join(l.Dir, "lab.json"))
	if err == nil {
		err = json.Unmarshal(data, &l.facts)
	}
	if err != nil {
		return nil, fmt.Errorf("no lab is up in LBHEALTH_LAB: %w", err)
	}
	l.CloudsFile = filepath.Join(l.Dir, "clouds.yaml")
	if l.Auth, err = l.ReadAuth(Cloud); err != nil {
		return nil, err
	}
	l.API, err = cloudapi.Login(ctx, l.Auth, nil)
	return l, err
}

// MustOpen is Open for a test.
func MustOpen(t testing.TB) *Lab {
	t.Helper()
	l, err := Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// HasOldOVNProvider reports whether the lab runs Debian 12's ovn-octavia-provider 3, and not Debian 13's 8.
func (l *Lab) HasOldOVNProvider() bool { return strings.HasPrefix(l.facts.OVNProvider, "3.") }

// LosesRetries reports whether the lab runs Debian 13's HAProxy 3.0. See "Pitfalls" in README.md.
func (l *Lab) LosesRetries() bool { return !l.HasOldOVNProvider() }

// ReadAuth returns the credentials of "lab", "lab-appcred" or "lab-admin".
func (l *Lab) ReadAuth(cloud string) (cloudapi.Auth, error) {
	data, err := os.ReadFile(filepath.Join(l.Dir, "clouds.yaml"))
	if err != nil {
		return cloudapi.Auth{}, err
	}
	return cloudapi.ReadAuth(data, cloud)
}

// Env returns the variables that point an OpenStack client at the lab.
func (l *Lab) Env() []string { return []string{"OS_CLIENT_CONFIG_FILE=" + l.CloudsFile} }

// CloudsYAML returns a clouds.yaml that has Cloud, and reaches Octavia at endpoint unless that is empty.
func (l *Lab) CloudsYAML(endpoint string) []byte {
	text := fmt.Appendf(nil, `clouds:
  %s:
    region_name: RegionOne
    auth:
      auth_url: %q
      username: %q
      password: %q
      project_name: %q
      user_domain_name: Default
      project_domain_name: Default
`, Cloud, l.Auth.URL, l.Auth.Username, l.Auth.Password, l.Auth.Project)
	if endpoint != "" {
		text = fmt.Appendf(text, "    load_balancer_endpoint_override: %q\n", endpoint)
	}
	return text
}

// inTurn runs f in one goroutine of one process at a time. Octavia holds the
// project's quota lock while it asks Neutron for a VIP, so load balancers that are
// created side by side queue there, use up its database connections and stall it.
func (l *Lab) inTurn(f func() error) error {
	lock, err := os.Open(filepath.Join(l.Dir, "lab.json"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return f()
}

func (l *Lab) neutron(path string) string {
	return fmt.Sprintf("http://127.0.0.1:%d/v2.0/%s", l.facts.Ports.Neutron, path)
}
