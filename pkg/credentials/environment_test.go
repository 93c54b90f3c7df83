package credentials

import "testing"

func TestFromEnvironment(t *testing.T) {
	type m = map[string]string
	cert, key := keyPair(t)
	entry := func(rest string) string { return entryOf(userAuth+"hunter2", rest) }
	clouds := func(rest string) m {
		return m{"clouds.yaml": entry(rest), "home/ca.pem": string(cert), "key.pem": string(key), "both.pem": string(cert) + string(key)}
	}
	changed := func(change func(*fields)) expectation { return expectation{fields: with(user, change)} }
	in := func(region string) expectation { return changed(func(f *fields) { f.Region = region }) }
	ofProject := func(project string) m {
		return m{"clouds.yaml": "clouds: {c: {auth: {auth_url: '" + user.AuthURL + "', user_id: u, password: pw, " + project + "}}}"}
	}
	inProject := func(id, name, warning string) expectation {
		f := fields{AuthURL: user.AuthURL, UserID: "u", Password: "pw", ProjectID: id, ProjectName: name}
		if name != "" {
			f.ProjectDomainID = "default"
		}
		return expectation{fields: f, warning: warning}
	}
	const regions = "regions: [a, {name: b, values: {interface: admin}}]"

	for name, tc := range map[string]struct {
		cloud            string
		variables, files m
		want             expectation
	}{
		"working directory first": {"c", nil, m{"clouds.yml": entry("region_name: a"), "home/.config/openstack/clouds.yaml": entry("")}, in("a")},
		"home before the site":    {"c", nil, m{"home/.config/openstack/clouds.yaml": entry("region_name: a"), "etc/clouds.yaml": entry("")}, in("a")},
		"site":                    {"c", nil, m{"etc/clouds.yaml": entry("region-name: a")}, in("a")},
		"named file":              {"", m{"OS_CLOUD": "c", "OS_CLIENT_CONFIG_FILE": "x"}, m{"x": entry("region_name: a"), "clouds.yaml": entry("")}, in("a")},
		"named file is missing":   {"c", m{"OS_CLIENT_CONFIG_FILE": "x"}, clouds(""), expectation{err: "OS_CLIENT_CONFIG_FILE: open x"}},
		"flag beats OS_CLOUD":     {"c", m{"OS_CLOUD": "d"}, clouds(""), in("")},
		"only cloud":              {"", nil, clouds(""), in("")},
		"no such cloud":           {"d", nil, clouds(""), expectation{err: `clouds.yaml, cloud "d": no such cloud; there is "c"`}},
		"no file":                 {"c", nil, nil, expectation{err: "no clouds.yaml in"}},
		"nothing":                 {"", nil, nil, expectation{err: "no cloud is chosen"}},
		"secure.yaml":             {"c", nil, m{"clouds.yaml": entryOf(userAuth+"old", ""), "etc/secure.yaml": "clouds: {c: {auth: {password: hunter2}}}"}, in("")},
		"profile": {"c", nil, m{"clouds.yaml": "clouds: {c: {profile: v, auth: {" + userAuth + "hunter2}}}",
			"clouds-public.yaml": "public-clouds: {v: {regions: [k, l], auth: {auth_url: 'https://{region_name}.invalid/v3'}}}"}, in("k")},
		"unknown profile": {"c", nil, m{"clouds.yaml": "clouds: {c: {profile: v}}"}, expectation{err: `profile "v" is in no clouds-public.yaml`}},
		"variables alone": {"", m{"OS_AUTH_URL": user.AuthURL, "OS_USERNAME": "u", "OS_PASSWORD": "pw", "OS_TENANT_NAME": "p", "OS_REGION_NAME": "a",
			"OS_USER_DOMAIN_NAME": "corp", "OS_INSECURE": "True", "OS_ENDPOINT_TYPE": "internalURL"}, clouds(""),
			expectation{warning: "not checked", fields: fields{AuthURL: user.AuthURL, Username: "u", Password: "pw", UserDomainName: "corp",
				ProjectName: "p", ProjectDomainID: "default", Region: "a", Interface: "internal", Insecure: true}}},
		"variable fills a gap": {"c", m{"OS_PASSWORD": "hunter2", "OS_REGION_NAME": "a"}, m{"clouds.yaml": entryOf(userAuth+"null", "")}, in("a")},
		"variables win": {"c", m{"OS_PASSWORD": "new", "OS_INTERFACE": "admin", "OS_INSECURE": "true"}, clouds("interface: internal"),
			expectation{warning: "client: OS_PASSWORD", fields: with(user, func(f *fields) { f.Password, f.Interface = "new", "admin" })}},

		// The projects are those that openstacksdk 4.4 chose.
		"another project by name": {"c", m{"OS_PROJECT_NAME": "staging"}, ofProject("project_name: prod"),
			inProject("", "staging", `OS_PROJECT_NAME is "staging", and the file's project is "prod"; as in the openstack client, the project used is "staging"`)},
		"another project by id":        {"c", m{"OS_PROJECT_ID": "2"}, ofProject("project_name: prod"), inProject("2", "", `the project used is "2"`)},
		"the file's id beats a name":   {"c", m{"OS_PROJECT_NAME": "staging"}, ofProject("project_id: 1"), inProject("1", "", `the project used is "1"`)},
		"an old spelling does not win": {"c", m{"OS_TENANT_NAME": "staging"}, ofProject("project_name: prod"), inProject("", "prod", `the project used is "prod"`)},
		"the same project":             {"c", m{"OS_PROJECT_NAME": "prod", "OS_PROJECT_ID": "1"}, ofProject("project_name: prod, project_id: 1"), inProject("1", "", "")},

		"a trust":              {"c", nil, m{"clouds.yaml": entryOf(userAuth+"x, trust_id: t", "")}, expectation{err: "trust_id is not supported"}},
		"a trust, by variable": {"c", m{"OS_TRUST_ID": "t"}, clouds(""), expectation{err: "trust_id is not supported"}},
		"verify is a path":     {"c", nil, clouds("verify: ~/ca.pem"), changed(func(f *fields) { f.Roots = OperatorRoots(cert) })},
		"cacert beats it":      {"c", nil, clouds("verify: key.pem\n    cacert: ~/ca.pem"), changed(func(f *fields) { f.Roots = OperatorRoots(cert) })},
		"verify is misspelt":   {"c", nil, clouds("verify: flase"), expectation{err: "true, false or the path"}},

		"auth_type decides": {"c", nil, m{"clouds.yaml": entryOf(userAuth+"x, application_credential_id: a, application_credential_secret: s", "auth_type: v3applicationcredential")},
			expectation{fields: fields{AuthURL: user.AuthURL, ApplicationCredentialID: "a", ApplicationCredentialSecret: "s"}}},
		"ID beside a name": {"c", m{"OS_USERNAME": "n", "OS_USER_DOMAIN_NAME": "d"}, clouds(""), in("")},
		"federation":       {"c", nil, clouds("auth_type: v3oidcpassword"), expectation{err: "is not supported"}},
		"first region":     {"c", nil, clouds(regions), in("a")},
		"region's values":  {"c", m{"OS_REGION_NAME": "b"}, clouds(regions), changed(func(f *fields) { f.Region, f.Interface = "b", "admin" })},
		"unlisted region":  {"c", m{"OS_REGION_NAME": "z"}, clouds(regions), expectation{err: `has only "a", "b"`}},
		"bad interface":    {"c", nil, clouds("interface: private"), expectation{err: "use public, internal or admin"}},
		"override":         {"c", nil, clouds("load_balancer_endpoint_override: http://o.invalid"), changed(func(f *fields) { f.Endpoint = "http://o.invalid" })},
		"CA":               {"c", nil, clouds("cacert: ~/ca.pem"), changed(func(f *fields) { f.Roots = OperatorRoots(cert) })},
		"CA is no CA":      {"c", nil, clouds("cacert: key.pem"), expectation{err: "holds no PEM certificate"}},
		"cert and key":     {"c", m{"OS_KEY": "key.pem"}, clouds("cert: ~/ca.pem"), changed(func(f *fields) { f.ClientCert, f.ClientKey = cert, key })},
		"cert holds key":   {"c", nil, clouds("cert: both.pem"), changed(func(f *fields) { f.ClientCert, f.ClientKey = cert, []byte(string(cert)+string(key)) })},
		"cert without key": {"c", nil, clouds("cert: ~/ca.pem"), expectation{err: "cert and key"}},
		"inline key":       {"c", m{"OS_KEY": string(key)}, clouds("cert: ~/ca.pem"), expectation{err: "not its content"}},
	} {
		t.Run(name, func(t *testing.T) {
			machine(t, tc.variables, tc.files)
			got, err := FromEnvironment(tc.cloud)
			tc.want.check(t, got, err)
		})
	}
}
