package credentials

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// fields has no methods, so that a failing test shows the values.
type fields Credentials

// expectation is an error with some words, or fields and perhaps a warning with some words.
type expectation struct {
	fields
	warning, err string
}

func (want expectation) check(t *testing.T, got Credentials, err error) {
	t.Helper()
	if err != nil || want.err != "" {
		if err == nil || want.err == "" || !strings.Contains(err.Error(), want.err) {
			t.Fatalf("got error %v, want %q", err, want.err)
		}
		return
	}
	if want.Interface == "" {
		want.Interface = "public"
	}
	if diff := cmp.Diff(want.fields, fields(got), cmpopts.IgnoreFields(fields{}, "Source", "CAHint", "Warnings"), cmp.Comparer(sameRoots)); diff != "" {
		t.Error(diff)
	}
	if warnings := strings.Join(got.Warnings, "\n"); !strings.Contains(warnings, want.warning) || want.warning == "" && warnings != "" {
		t.Errorf("got warnings %q, want %q", warnings, want.warning)
	}
}

func sameRoots(a, b Roots) bool { return a.digest == b.digest && a.Pool.Equal(b.Pool) }

func with(f fields, change func(*fields)) fields { change(&f); return f }

func secretOf(clouds string) map[string][]byte {
	return map[string][]byte{"clouds.yaml": []byte(clouds)}
}

func samples(t testing.TB) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("testdata/clouds/*.yaml")
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)[:2]] = string(data)
	}
	return files
}

func keyPair(t *testing.T) (cert, key []byte) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
}

// Every EXPECT comment in testdata/clouds, as far as it shows before a request.
func TestSamples(t *testing.T) {
	const project, credential = "aaaa0000aaaa0000aaaa0000aaaa000", "bbbb0000bbbb0000bbbb0000bbbb000"
	app := func(url, id, region string) fields {
		return fields{AuthURL: url, ApplicationCredentialID: credential + id, ApplicationCredentialSecret: "invented-secret", Region: region}
	}
	const two, four, five = "https://api.two.invalid/identity/v3", "https://keystone.four.invalid/v3", "https://keystone.five.invalid:13000/v3"
	three := fields{AuthURL: "https://keystone.three.invalid/v3", Username: "fleet-bot", Password: "invented-password"}
	six := fields{AuthURL: "https://keystone.six.invalid/v3", Username: "fleet-bot", Password: "invented: #password", UserDomainName: "Default"}
	internal := func(f *fields) { f.Interface = "internal" }

	cases := map[string]expectation{ // file, cloud and identityRef.region
		"01 as-downloaded": {err: `Secret ns/creds, cloud "as-downloaded": auth.password is missing`},
		"01 password-added": {fields: fields{AuthURL: "https://keystone.one.invalid:5000", Username: "fleet-bot", Password: "invented-password",
			UserDomainName: "Default", ProjectID: project + "1", Region: "RegionOne"}},
		"01 other":         {err: `no such cloud; there is "as-downloaded", "password-added"`},
		"02 by-id":         {fields: app(two+"/", "1", "RegionOne")},
		"02 stray-project": {fields: app(two, "1", "")},
		"02 by-name": {fields: fields{AuthURL: two, ApplicationCredentialName: "capo", ApplicationCredentialSecret: "invented-secret",
			Username: "fleet-bot", UserDomainName: "Default"}},
		"03 project-id-only":     {fields: with(three, func(f *fields) { f.UserDomainID, f.ProjectID = "default", project+"3" })},
		"03 one-domain-name":     {fields: with(three, func(f *fields) { f.UserDomainName, f.ProjectName, f.ProjectDomainName = "acme", "fleet", "acme" })},
		"03 mixed":               {fields: with(three, func(f *fields) { f.UserDomainName, f.ProjectName, f.ProjectDomainID = "corp-ldap", "fleet", "default" })},
		"03 no-project-domain":   {err: "auth.project_name needs its domain"},
		"03 both-user-domains":   {err: "drop auth.user_domain_id or auth.user_domain_name"},
		"04 region-list south":   {fields: app(four, "4", "south")},
		"04 region-list":         {fields: app(four, "4", ""), warning: "regions is ignored"},
		"04 interface-only":      {fields: app(four, "4", "south"), warning: "set endpoint_type: internal"},
		"04 endpoint-type":       {fields: with(app(four, "4", "south"), internal)},
		"04 endpoint-type north": {fields: with(app(four, "4", "north"), internal)},
		"05 unverified":          {fields: with(app(five, "5", ""), func(f *fields) { f.Insecure = true }), warning: "not checked"},
		"05 private-ca":          {fields: app(five, "5", "")},
		"06 staging":             {fields: with(six, func(f *fields) { f.ProjectID, f.Region = project+"6", "north" })},
		"06 production":          {fields: with(six, func(f *fields) { f.ProjectID, f.Region = project+"7", "south" })},
		"07 profile-only":        {err: "auth.auth_url is missing; profiles are not resolved"},
		"07 profile-and-url":     {fields: app("https://keystone.seven.invalid/v3", "7", "RegionOne")},
	}
	files := samples(t)
	for number, text := range files {
		file, _ := parseTree([]byte(text))
		for cloud := range file.child("clouds") {
			if _, ok := cases[number+" "+cloud]; !ok {
				t.Errorf("no expectation for %s %s", number, cloud)
			}
		}
	}
	for name, want := range cases {
		t.Run(name, func(t *testing.T) {
			args := append(strings.Fields(name), "")
			for _, text := range []string{files[args[0]], "\uFEFF---\r\n" + strings.ReplaceAll(files[args[0]], "\n", "\r\n")} {
				got, err := FromSecret("ns/creds", secretOf(text), args[1], args[2], nil)
				want.check(t, got, err)
			}
		})
	}
}

func entryOf(auth, rest string) string {
	return "clouds:\n  c:\n    auth: {auth_url: 'https://k.invalid/v3', " + auth + "}\n    " + rest + "\n"
}

const userAuth = "user_id: u, project_id: p, password: "

var user = fields{AuthURL: "https://k.invalid/v3", UserID: "u", ProjectID: "p", Password: "hunter2"}

func TestFromSecret(t *testing.T) {
	cases := map[string]expectation{
		entryOf(userAuth+"hunter2, token: t", ""): {fields: fields{AuthURL: user.AuthURL, Token: "t", ProjectID: "p"}},
		entryOf("username: u, password: hunter2, project_name: p, default_domain: d", ""): {
			fields: fields{AuthURL: user.AuthURL, Username: "u", Password: "hunter2", UserDomainID: "d", ProjectName: "p", ProjectDomainID: "d"}},
		entryOf(userAuth+"hunter2, application_credential_id: a", ""): {
			fields: with(user, func(f *fields) { f.ProjectID = "" }), warning: "the password is used"},
		entryOf(userAuth+"hunter2", "endpoint_type: private"):    {fields: user, warning: "endpoint_type"},
		entryOf(userAuth+"old, password: hunter2", ""):           {fields: user},
		entryOf(userAuth+"hunter2", "verify: hunter2"):           {err: "verify must be true or false"},
		entryOf(userAuth+"hunter2", "identity_api_version: 2.0"): {err: "v2 is not supported"},
		entryOf(userAuth+"hunter2, username: u", ""):             {err: "drop auth.user_id or auth.username"},
		entryOf(userAuth+"hunter2, user_domain_id: d", ""):       {err: "auth.user_id takes no domain"},
		entryOf("application_credential_id: a", ""):              {err: "application_credential_secret is missing"},
		entryOf(userAuth+"[hunter2]", ""):                        {err: "auth.password must be a single value"},
		entryOf(userAuth+"*hunter2", ""):                         {err: "quote a value that starts with *"},
		entryOf(userAuth+"'hunter2", ""):                         {err: "clouds.yaml: line 3: not valid YAML"},
		entryOf(userAuth+"@hunter2", ""):                         {err: "not valid YAML"},
		"clouds: {c: {auth: {auth_url: 'https://u:hunter2@k'}}}": {err: "must not hold a user"},
		"clouds: {c: {auth: {auth_url: 'hunter2'}}}":             {err: "must be an http:// or https:// URL"},
		"clouds: {c: {}}":            {err: "auth_url is missing"},
		"clouds: {hunter2: x}":       {err: "there is no entry"},
		"hunter2":                    {err: "not a YAML mapping"},
		"a: &a [*a, *a]":             {err: "too many values"},
		strings.Repeat("#", 1<<20+1): {err: "larger than 1 MiB"},
	}
	for _, typed := range []string{"12345", "0123", "1e3", "1.50", "0x1F", "true", "2026-01-01", "123456789012345678901234567890"} {
		cases[entryOf(userAuth+typed, "")] = expectation{fields: with(user, func(f *fields) { f.Password = typed })}
	}
	for text, want := range cases {
		t.Run(want.err+want.warning, func(t *testing.T) {
			got, err := FromSecret("ns/creds", secretOf(text), "c", "", nil)
			want.check(t, got, err)
			if said := fmt.Sprint(err, got.Warnings); strings.Contains(said, "hunter2") {
				t.Errorf("a secret in %s", said)
			}
		})
	}
	_, err := FromSecret("ns/creds", nil, "c", "", nil)
	expectation{err: "has no key clouds.yaml"}.check(t, Credentials{}, err)
}

func TestSecretTrust(t *testing.T) {
	own, _ := keyPair(t)
	fallback, _ := keyPair(t)
	for name, tc := range map[string]struct{ key, want []byte }{
		"absent": {nil, fallback}, "own": {own, own}, "empty": {[]byte{}, nil}, "newline": {[]byte("\n"), nil}, "junk": {[]byte("junk"), nil},
	} {
		data := secretOf(samples(t)["05"])
		if tc.key != nil {
			data["cacert"] = tc.key
		}
		got, err := FromSecret("ns/creds", data, "private-ca", "", new(OperatorRoots(fallback)))
		if err != nil || !sameRoots(got.Roots, OperatorRoots(tc.want)) || !strings.Contains(got.CAHint, "key cacert of Secret ns/creds") {
			t.Errorf("%s: got roots %x, hint %q, %v", name, got.Roots.digest, got.CAHint, err)
		}
	}
}

// Every file and variable that another reader would take is in place and valid.
func TestSecretIgnoresFilesAndEnvironment(t *testing.T) {
	cert, key := keyPair(t)
	ours := "{auth: {auth_url: 'https://ours.invalid', password: ours}, region_name: ours}"
	variables := map[string]string{"OS_CLOUD": "c", "OS_REGION_NAME": "ours", "OS_INTERFACE": "admin", "OS_INSECURE": "true",
		"OS_CACERT": "ca.pem", "OS_CERT": "ca.pem", "OS_KEY": "key.pem", "OS_CLIENT_CONFIG_FILE": "clouds.yaml"}
	for _, name := range authKeys {
		variables["OS_"+strings.ToUpper(name)] = "https://ours.invalid"
	}
	machine(t, variables, map[string]string{"ca.pem": string(cert), "key.pem": string(key),
		"clouds.yaml": "clouds: {c: " + ours + "}", "secure.yaml": "clouds: {c: " + ours + "}", "clouds-public.yaml": "public-clouds: {v: " + ours + "}"})

	const paths = "profile: v\n    cacert: ca.pem\n    cert: ca.pem\n    key: key.pem\n    load_balancer_endpoint_override: https://x.invalid"
	for text, want := range map[string]expectation{
		entryOf(userAuth+"hunter2", paths): {fields: user},
		entryOf(userAuth+"''", paths):      {err: "auth.password is missing"},
		"clouds: {c: {profile: v}}":        {err: "auth.auth_url is missing"},
		"clouds: {}":                       {err: "no such cloud"},
	} {
		got, err := FromSecret("ns/creds", secretOf(text), "c", "", nil)
		want.check(t, got, err)
	}
}

// machine stands in for the operator's machine: an empty home and working directory, and only these variables.
func machine(t *testing.T, variables, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	saved := siteDirs
	siteDirs = []string{filepath.Join(dir, "etc")}
	t.Cleanup(func() { siteDirs = saved })

	all := map[string]string{"HOME": filepath.Join(dir, "home"), "XDG_CONFIG_HOME": ""}
	for key := range osVariables() {
		all["OS_"+strings.ToUpper(key)] = ""
	}
	maps.Copy(all, variables)
	for name, value := range all {
		t.Setenv(name, value)
	}
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFingerprintCoversEveryField(t *testing.T) {
	seen := map[string]bool{Credentials{}.Fingerprint(): true}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Credentials]()) {
		var c Credentials
		for _, v := range []any{"x", true, []byte("x"), []string{"x"}, Roots{digest: [32]byte{1}}} {
			if reflect.TypeOf(v) == field.Type {
				reflect.ValueOf(&c).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(v))
			}
		}
		cosmetic := field.Name == "Source" || field.Name == "CAHint" || field.Name == "Warnings"
		if seen[c.Fingerprint()] != cosmetic {
			t.Errorf("%s: changes the fingerprint: %t", field.Name, cosmetic)
		}
		seen[c.Fingerprint()] = true
	}
}

func TestPrintsNoSecret(t *testing.T) {
	c := Credentials{Password: "hunter2", Token: "hunter2", ApplicationCredentialSecret: "hunter2", ClientKey: []byte("hunter2"), Source: "here"}
	for _, value := range []any{c, &c, []Credentials{c}, struct{ C Credentials }{c}} {
		var out bytes.Buffer
		fmt.Fprintf(&out, "%[1]v %+[1]v %#[1]v %[1]s %[1]d", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "c", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "c", value)
		_ = json.NewEncoder(&out).Encode(value)
		if text := out.String(); strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVy") || !strings.Contains(text, "here") {
			t.Errorf("%T prints %s", value, text)
		}
	}
}

func FuzzFromSecret(f *testing.F) {
	for _, text := range samples(f) {
		file, _ := parseTree([]byte(text))
		for cloud := range file.child("clouds") {
			f.Add(text, cloud)
		}
	}
	f.Fuzz(func(t *testing.T, text, cloud string) {
		c, err := FromSecret("ns/creds", secretOf(text), cloud, "", nil)
		if said := fmt.Sprint(err, c.Source, c.Warnings); said != lb.Printable(said) {
			t.Fatalf("unprintable: %q", said)
		}
		secrets := min(len(c.Password), 1) + min(len(c.Token), 1) + min(len(c.ApplicationCredentialSecret), 1)
		if err == nil && (secrets != 1 || c.AuthURL == "" || c.Endpoint != "" || c.Roots.Pool != nil || len(c.ClientCert)+len(c.ClientKey) > 0) {
			t.Fatalf("accepted %+v", fields(c))
		}
	})
}
