//go:build e2e

package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/lab"
)

// restrict has the site's commands log in with an application credential that has the
// shipped access rules, less those for the given methods.
func (s *site) restrict(without ...string) {
	s.t.Helper()
	text, err := os.ReadFile("../../../deploy/access-rules.json")
	must(s.t, err)
	var rules []map[string]string
	must(s.t, json.Unmarshal(text, &rules))
	rules = slices.DeleteFunc(rules, func(rule map[string]string) bool { return slices.Contains(without, rule["method"]) })

	admin, err := s.lab.ReadAuth("lab-admin")
	must(s.t, err)
	keystone, err := cloudapi.Login(s.t.Context(), admin, nil)
	must(s.t, err)
	var listed struct{ Users []struct{ ID string } }
	must(s.t, keystone.Do(s.t.Context(), http.MethodGet, admin.URL+"/users?name="+s.lab.Auth.Username, nil, &listed))

	var created struct {
		Credential struct{ ID, Secret string } `json:"application_credential"`
	}
	wanted := cloudapi.Object{"application_credential": cloudapi.Object{"name": fmt.Sprint(s.ID, without), "access_rules": rules}}
	must(s.t, s.lab.API.Do(s.t.Context(), http.MethodPost, admin.URL+"/users/"+listed.Users[0].ID+"/application_credentials", wanted, &created))
	clouds := fmt.Appendf(nil, `clouds:
  %s:
    auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}
`, lab.Cloud, admin.URL, created.Credential.ID, created.Credential.Secret)
	s.clouds = writeFile(s.t, "clouds.yaml", string(s.tap.Through(clouds)))
}

// expectMissingRuleIsNamed is for a site that has not been tuned yet.
func (s *site) expectMissingRuleIsNamed() {
	s.t.Helper()
	s.restrict(http.MethodPut)
	expectText(s.t, s.run(1, "apply").Stderr, "access rules", "PUT on pools")
}
