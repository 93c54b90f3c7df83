package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
)

// Project is the lab as a new project sees it. It suits a test that changes a
// quota, or that must see no load balancers but its own.
type Project struct {
	*Lab
	admin *cloudapi.Client
	made  []string // URLs to delete
}

// MustProject creates a project and its user, which last as long as the test.
func (l *Lab) MustProject(t testing.TB) *Project {
	t.Helper()
	p := &Project{Lab: new(*l)}
	t.Cleanup(func() {
		var errs []error
		for _, url := range slices.Backward(p.made) {
			errs = append(errs, p.admin.Do(context.Background(), http.MethodDelete, url, nil, nil))
		}
		if err := errors.Join(errs...); err != nil {
			t.Errorf("delete project: %v", err)
		}
	})
	p.CloudsFile = filepath.Join(t.TempDir(), "clouds.yaml")
	if err := p.populate(t.Context()); err != nil {
		t.Fatalf("create project: %v", err)
	}
	return p
}

func (p *Project) populate(ctx context.Context) error {
	auth, err := p.ReadAuth("lab-admin")
	if err != nil {
		return err
	}
	if p.admin, err = cloudapi.Login(ctx, auth, nil); err != nil {
		return err
	}
	name := "test-" + unique()
	p.Auth.Username, p.Auth.Project = name, name
	project, err := p.create(ctx, auth.URL+"/projects", "project", cloudapi.Object{"name": name, "domain_id": "default"})
	if err != nil {
		return err
	}
	user, err := p.create(ctx, auth.URL+"/users", "user", cloudapi.Object{"name": name, "domain_id": "default", "password": p.Auth.Password})
	if err != nil {
		return err
	}
	var reply struct{ Roles []struct{ ID, Name string } }
	if err := p.admin.Do(ctx, http.MethodGet, auth.URL+"/roles", nil, &reply); err != nil {
		return err
	}
	for _, role := range reply.Roles {
		if role.Name != "member" && role.Name != "load-balancer_member" {
			continue
		}
		grant := fmt.Sprintf("%s/projects/%s/users/%s/roles/%s", auth.URL, project, user, role.ID)
		if err := p.admin.Do(ctx, http.MethodPut, grant, nil, nil); err != nil {
			return err
		}
	}
	share := cloudapi.Object{"object_type": "network", "object_id": p.facts.NetworkID, "action": "access_as_shared", "target_tenant": project}
	if _, err := p.create(ctx, p.neutron("rbac-policies"), "rbac_policy", share); err != nil {
		return err
	}
	if p.API, err = cloudapi.Login(ctx, p.Auth, nil); err != nil {
		return err
	}
	return os.WriteFile(p.CloudsFile, p.CloudsYAML(""), 0o600)
}

func (p *Project) create(ctx context.Context, url, kind string, fields cloudapi.Object) (string, error) {
	var reply map[string]struct{ ID string }
	if err := p.admin.Do(ctx, http.MethodPost, url, cloudapi.Object{kind: fields}, &reply); err != nil {
		return "", err
	}
	p.made = append(p.made, url+"/"+reply[kind].ID)
	return reply[kind].ID, nil
}

// SetMonitorQuota limits the project's health monitors; -1 lifts the limit.
func (p *Project) SetMonitorQuota(ctx context.Context, n int) error {
	return p.admin.Do(ctx, http.MethodPut, "quotas/"+p.API.ProjectID, cloudapi.Object{"quota": cloudapi.Object{"health_monitor": n}}, nil)
}

// SetMemberQuota limits the project's members; -1 lifts the limit.
func (p *Project) SetMemberQuota(ctx context.Context, n int) error {
	return p.admin.Do(ctx, http.MethodPut, "quotas/"+p.API.ProjectID, cloudapi.Object{"quota": cloudapi.Object{"member": n}}, nil)
}

func unique() string { return strings.ToLower(rand.Text()[:8]) }
