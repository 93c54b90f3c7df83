package credentials

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// overridingVariables are, beside the auth keys, the OS_* variables that the
// openstack client applies to a named cloud.
var overridingVariables = []string{
	"auth_type", "identity_api_version", "default_domain", "interface", "cacert", "cert", "key",
	"tenant_id", "tenant_name", "trust_id",
}

// FromEnvironment reads the operator's own clouds.yaml, secure.yaml,
// clouds-public.yaml and OS_* variables, as the openstack client does. An empty
// name stands for OS_CLOUD, else the variables alone, else the file's only cloud.
func FromEnvironment(cloudName string) (Credentials, error) {
	variables := osVariables()
	name := cmp.Or(cloudName, variables.text("cloud"))
	if name == "" && variables.text("auth_url") != "" {
		return clientCredentials("OS_* variables", variables, nil)
	}

	path, clouds, err := findFile("clouds", "OS_CLIENT_CONFIG_FILE")
	if err != nil {
		return Credentials{}, err
	}
	securePath, secure, err := findFile("secure", "OS_CLIENT_SECURE_FILE")
	if err != nil {
		return Credentials{}, err
	}
	path, clouds = cmp.Or(path, securePath), clouds.merged(secure)
	if names := slices.Collect(maps.Keys(clouds.child("clouds"))); name == "" && len(names) == 1 {
		name = names[0]
	}
	if name == "" {
		return Credentials{}, errors.New("no cloud is chosen; pass --os-cloud, or set OS_CLOUD, or OS_AUTH_URL and the other OS_* variables")
	}
	if path == "" {
		return Credentials{}, fmt.Errorf("cloud %s: no clouds.yaml in %s; put one there, or set OS_CLIENT_CONFIG_FILE",
			quote(name), strings.Join(slices.Compact(searchPath()), ", "))
	}

	source := path + ", cloud " + quote(name)
	entry, err := clouds.cloud(name)
	if err == nil {
		entry, err = withProfile(entry.rekeyed(underscores))
	}
	if err == nil {
		entry, err = withRegion(entry, variables.text("region_name"))
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", source, err)
	}
	maps.DeleteFunc(variables, func(key string, _ any) bool {
		isSlip := !slices.Contains(slices.Collect(maps.Values(oldSpellings)), key) && slipFor(key, authKeys) != "" // it is kept to be named
		return !slices.Contains(authKeys, key) && !slices.Contains(overridingVariables, key) && !isSlip
	})
	return clientCredentials(source, entry, variables)
}

func osVariables() tree {
	variables := tree{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if key, ok := strings.CutPrefix(name, "OS_"); ok && value != "" {
			variables[strings.ToLower(key)] = value
		}
	}
	return variables
}

func underscores(key string) string { return strings.ReplaceAll(key, "-", "_") }

func withProfile(entry tree) (tree, error) {
	name := entry.text("profile", "cloud")
	if name == "" {
		return entry, nil
	}
	_, public, err := findFile("clouds-public", "")
	if err != nil {
		return nil, err
	}
	profile := public.child("public-clouds").child(name)
	if profile == nil && entry.child("auth").text("auth_url") == "" && os.Getenv("OS_AUTH_URL") == "" {
		return nil, fmt.Errorf("auth.auth_url is missing, and profile %s is in no clouds-public.yaml; "+
			"the profiles built into the openstack client are not known here", quote(name))
	}
	if entry["region_name"] != nil { // the entry's choice hides the profile's list
		delete(profile, "regions")
	}
	return profile.rekeyed(underscores).merged(entry), nil
}

// withRegion picks the wanted region, or else the entry's first, and applies its values.
func withRegion(entry tree, wanted string) (tree, error) {
	regions, _ := entry["regions"].([]any)
	if regions == nil {
		regions, _ = entry["region_name"].([]any)
	}
	if names := entry.text("region_name"); regions == nil && names != "" {
		for name := range strings.SplitSeq(names, ",") {
			regions = append(regions, name)
		}
	}
	var names []string
	for _, item := range regions {
		region, detailed := item.(tree)
		if !detailed {
			region = tree{"name": item}
		}
		name := region.text("name")
		if wanted == "" || wanted == name {
			return entry.merged(region.child("values").rekeyed(underscores)).merged(tree{"region_name": name}), nil
		}
		names = append(names, quote(name))
	}
	if len(names) > 0 {
		return nil, fmt.Errorf("OS_REGION_NAME is %s, but the cloud has only %s", quote(wanted), strings.Join(names, ", "))
	}
	return entry.merged(tree{"region_name": wanted}), nil
}

func clientCredentials(source string, file, variables tree) (Credentials, error) {
	entry := file.merged(variables)
	if entry.text("trust_id") != "" || entry.child("auth").text("trust_id") != "" {
		return Credentials{}, fmt.Errorf("%s: trust_id is not supported; use an application credential, or a user of the project itself", source)
	}
	auth, ignored := clientAuth(entry), ignoredKeys(entry, append(slices.Sorted(maps.Values(oldSpellings)), "default_domain")...)
	c, err := readAuth(auth, cmp.Or(entry.child("auth").text("default_domain"), entry.text("default_domain"), "default"))
	if err == nil {
		err = c.clientLogin(entry)
	}
	if err == nil {
		err = c.clientConnection(entry)
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", source, withIgnored(err, ignored))
	}
	c.noteIgnored(ignored)
	c.warnOfVariables(clientAuth(file), variables)
	c.Source, c.CAHint = source, "name the cloud's CA file in cacert in clouds.yaml, or in OS_CACERT"
	return c, nil
}

var oldSpellings = map[string]string{"project_id": "tenant_id", "project_name": "tenant_name", "token": "auth_token", "username": "user_name"}

// clientAuth builds the auth block. Its keys may also stand beside it, which is
// where variables land. Those win, unless they are in an old spelling and the block's is not.
func clientAuth(entry tree) tree {
	block := entry.child("auth")
	auth := block.merged(nil)
	for _, key := range authKeys {
		if value := cmp.Or(entry.text(key), block.text(key), entry.text(oldSpellings[key]), block.text(oldSpellings[key])); value != "" {
			auth[key] = value
		}
	}
	return auth
}

// warnOfVariables tells where the environment and the file's login disagree, as when another cloud's openrc is still sourced.
func (c *Credentials) warnOfVariables(file, variables tree) {
	var overriding []string
	for _, key := range authKeys {
		own, outer := file.text(key), variables.text(key)
		if own != "" && outer != "" && own != outer && key != "project_id" && key != "project_name" {
			overriding = append(overriding, "OS_"+strings.ToUpper(key))
		}
	}
	if len(overriding) > 0 {
		c.warn("the environment overrides the file, as in the openstack client: %s", strings.Join(overriding, ", "))
	}

	for _, key := range []string{"project_id", "project_name", "tenant_id", "tenant_name"} {
		outer, own := variables.text(key), file.text("project_name", "project_id")
		if outer == "" || own == "" || outer == file.text("project_id") || outer == own {
			continue
		}
		used := "the application credential's own"
		if project := cmp.Or(c.ProjectID, c.ProjectName); project != "" {
			used = quote(project)
		}
		c.warn("OS_%s is %s, and the file's project is %s; as in the openstack client, the project used is %s", strings.ToUpper(key), quote(outer), quote(own), used)
		return
	}
}

func (c *Credentials) clientLogin(entry tree) error {
	c.Region = entry.text("load_balancer_region_name", "region_name")
	c.AuthURL = strings.ReplaceAll(c.AuthURL, "{region_name}", entry.text("region_name"))

	var m method
	switch authType := entry.text("auth_type", "auth_plugin"); strings.TrimPrefix(authType, "v3") {
	case "password":
	case "token":
		m = byToken
	case "applicationcredential":
		m = byApplicationCredential
	case "":
		if c.Password == "" && c.Token != "" {
			m = byToken
		} else if c.Password == "" && c.hasApplicationCredential() {
			m = byApplicationCredential
		}
	default:
		return fmt.Errorf("auth_type %s is not supported; use password, token or v3applicationcredential", quote(authType))
	}
	// Unlike CAPO, the client allows a name beside an ID, as in the files that Horizon hands out.
	c.preferUserIDs()
	if c.ProjectDomainID != "" {
		c.ProjectDomainName = ""
	}
	return c.settle(m, entry.text("identity_api_version"))
}

func (c *Credentials) clientConnection(entry tree) error {
	name := entry.text("load_balancer_endpoint_type", "load_balancer_interface", "endpoint_type", "interface")
	var known bool
	if c.Interface, known = readInterface(name); !known {
		return fmt.Errorf("interface %s is not valid; use public, internal or admin", quote(name))
	}
	if c.Endpoint = entry.text("load_balancer_endpoint_override", "load_balancer_endpoint"); c.Endpoint != "" {
		if err := checkURL("load_balancer_endpoint_override", c.Endpoint); err != nil {
			return err
		}
	}

	if err := c.clientTrust(entry); err != nil {
		return err
	}
	return c.clientCertificate(entry)
}

// clientTrust takes the roots from cacert, or else from a verify that is a path.
func (c *Credentials) clientTrust(entry tree) error {
	insecure, err := entry.flag("insecure", false)
	if err = errors.Join(err, entry.requireText("verify")); err != nil {
		return err
	}
	verify, notAFlag := entry.flag("verify", true)
	if c.Insecure = insecure || !verify && notAFlag == nil; c.Insecure {
		c.warn("verification is off, so the cloud's certificates are not checked")
		return nil
	}
	key := "cacert"
	if notAFlag != nil && entry.text(key) == "" {
		key = "verify"
	}
	text, err := readPEM(entry, key)
	c.Roots = OperatorRoots(text)
	switch path := entry.text(key); {
	case err != nil && key == "verify":
		return fmt.Errorf("%w; it must be true, false or the path of a PEM file", err)
	case err == nil && path != "" && c.Roots.Pool == nil:
		return fmt.Errorf("%s: %s holds no PEM certificate", key, path)
	}
	return err
}

func (c *Credentials) clientCertificate(entry tree) (err error) {
	if c.ClientCert, err = readPEM(entry, "cert"); err != nil || c.ClientCert == nil {
		return err
	}
	if c.ClientKey, err = readPEM(entry, "key"); err != nil {
		return err
	}
	if c.ClientKey == nil { // one file may hold both
		c.ClientKey = c.ClientCert
	}
	pair, err := tls.X509KeyPair(c.ClientCert, c.ClientKey)
	if err != nil {
		return fmt.Errorf("cert and key: %w", err)
	}
	// Keep the key out of the field that is not treated as a secret.
	c.ClientCert = nil
	for _, der := range pair.Certificate {
		c.ClientCert = append(c.ClientCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return nil
}
