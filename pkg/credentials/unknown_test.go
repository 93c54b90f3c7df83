package credentials

import (
	"strings"
	"testing"
)

func TestKeysThatAreNotReadAreNamed(t *testing.T) {
	const login = "auth_url: https://keystone.example, username: u, password: p, project_id: i"
	for entry, want := range map[string]string{
		"auth: {" + login + ", user_domian_name: corp}":                        "auth.user_domian_name (did you mean user_domain_name?)",
		"auth: {" + login + ", user_domain_name: corp, system_scope: all}":     "auth.system_scope",
		"auth: {" + login + ", user_domain_name: corp, region_name: one}":      "auth.region_name (it belongs beside auth, not under it)",
		"auth: {" + login + ", user_domain_name: corp}, regoin_name: one":      "regoin_name (did you mean region_name?)",
		"auth: {" + login + ", user_domain_name: corp, hunter2: part}":         "an unknown key under auth",
		"auth: {" + login + ", user_domain_name: corp}, volume_api_version: 3": "",
	} {
		file := []byte("clouds: {c: {" + entry + "}}")
		parsed, err := parseTree(file)
		if err != nil {
			t.Fatal(err)
		}
		says := func(c Credentials, err error) string {
			if err != nil {
				return err.Error()
			}
			return c.Ignored
		}
		for _, got := range []string{
			says(clientCredentials("file", parsed.child("clouds").child("c"), nil)),
			says(FromSecret("a/b", map[string][]byte{"clouds.yaml": file}, "c", "", nil)),
		} {
			if _, named, _ := strings.Cut(got, "lbhealth does not read "); named != want {
				t.Errorf("%s: got %q, want %q", entry, got, want)
			}
		}
	}
}
