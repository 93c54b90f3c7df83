package credentials

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// The keys of a Secret.
const (
	cloudsKey = "clouds.yaml"
	caKey     = "cacert"
)

// ErrUnusable marks a Secret that is missing, unreadable or malformed. Unlike a
// denied identity, that is an accident and says nothing of the owner's wishes.
var ErrUnusable = errors.New("the Secret is unusable")

// Unusable returns err marked with ErrUnusable, and worded as it was.
func Unusable(err error) error { return unusable{err} }

type unusable struct{ error }

func (u unusable) Unwrap() []error { return []error{u.error, ErrUnusable} }

// FromSecret reads a tenant's Secret, named "namespace/name", as CAPO does, so
// that both reach the same endpoint as the same user. region and cloudName come
// from the identityRef, and defaultRoots from --ca-certs, or nil. It reads no file
// and no environment variable, whatever the Secret says.
func FromSecret(secret string, data map[string][]byte, cloudName, region string, defaultRoots *Roots) (Credentials, error) {
	namespace, _, _ := strings.Cut(secret, "/")
	secret = "Secret " + lb.Printable(secret)
	source := secret + ", cloud " + quote(cloudName)
	entry, err := secretEntry(data, cloudName)
	if err != nil {
		return Credentials{}, Unusable(fmt.Errorf("%s: %w", source, err))
	}
	ignored := ignoredKeys(entry, "default_domain", "trust_id")
	c, err := capoLogin(entry)
	if err == nil {
		err = c.capoConnection(entry, region)
	}
	if err == nil {
		err = c.checkLoginSize()
	}
	if err == nil {
		err = c.capoTrust(namespace, data, defaultRoots)
	}
	if err != nil {
		return Credentials{}, Unusable(fmt.Errorf("%s: %w", source, withIgnored(err, ignored)))
	}
	c.noteIgnored(ignored)
	c.Source, c.CAHint = source, "put the cloud's CA, as PEM, in the key cacert of "+secret
	if entry["cacert"] != nil {
		c.CAHint += "; the cacert path in clouds.yaml is not read"
	}
	return c, nil
}

func secretEntry(data map[string][]byte, cloudName string) (tree, error) {
	content, ok := data[cloudsKey]
	if !ok {
		return nil, errors.New("the Secret has no key " + cloudsKey)
	}
	if err := checkParsingCost(content); err != nil {
		return nil, fmt.Errorf("%s: %w", cloudsKey, err)
	}
	file, err := parseTree(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cloudsKey, err)
	}
	entry, err := file.cloud(cloudName)
	// CAPO decodes by way of JSON, which matches keys in any case.
	return entry.rekeyed(strings.ToLower), err
}

func capoLogin(entry tree) (Credentials, error) {
	auth := entry.child("auth")
	c, err := readAuth(auth, auth.text("default_domain"))
	if err != nil {
		return c, err
	}
	if c.AuthURL == "" && entry.text("profile", "cloud") != "" {
		return c, errors.New("auth.auth_url is missing; profiles are not resolved, as in CAPO, so add it to the entry")
	}
	if auth.text("trust_id") != "" {
		c.warn("trust_id is ignored, as in CAPO")
	}
	authType := entry.text("auth_type")
	m := byPassword
	switch {
	case c.Token != "" || strings.Contains(authType, "token") && !c.hasApplicationCredential():
		m = byToken
	case c.Password != "" && c.hasApplicationCredential():
		// CAPO drops the scope for the application credential, and then logs in with the password.
		c.clearScope()
		c.warn("the password is used, as in CAPO, and the application credential is not; drop one of them")
	case c.hasApplicationCredential(), c.Password == "" && strings.Contains(authType, "applicationcredential"):
		m = byApplicationCredential
	}
	err = c.settle(m, entry.text("identity_api_version"))
	return c, err
}

// capoConnection picks the endpoint, and warns of keys that would lead the openstack client to another.
func (c *Credentials) capoConnection(entry tree, region string) error {
	if err := entry.requireText("region_name", "endpoint_type"); err != nil {
		return err
	}
	c.Region = cmp.Or(region, entry.text("region_name"))
	if c.Region == "" && entry["regions"] != nil {
		c.warn("regions is ignored, as in CAPO, so the catalog's first region is used; set identityRef.region or region_name")
	}

	var known bool
	endpointType := entry.text("endpoint_type")
	if c.Interface, known = readInterface(endpointType); !known {
		c.warn("endpoint_type is not public, internal or admin, so the public endpoint is used, as in CAPO")
	}
	if wanted, _ := readInterface(entry.text("interface")); endpointType == "" && wanted != c.Interface {
		c.warn("interface is ignored, as in CAPO, so the public endpoint is used; set endpoint_type: %s", wanted)
	}

	verify, err := entry.flag("verify", true)
	if err != nil {
		return err
	}
	if c.Insecure = !verify; c.Insecure {
		c.warn("verify is false, so the cloud's certificates are not checked")
	}
	return nil
}

// capoTrust picks the roots. A cacert key without a certificate means the
// system's, not the default CA: CAPO's own templates put just a newline there.
func (c *Credentials) capoTrust(namespace string, data map[string][]byte, defaultRoots *Roots) (err error) {
	ca, own := data[caKey]
	if !own {
		if defaultRoots != nil {
			c.Roots = *defaultRoots
		}
		return nil
	}
	if c.Roots, err = tenantBundles.roots(namespace, ca); err != nil {
		return fmt.Errorf("%s: %w; keep only the cloud's own CA in it", caKey, err)
	}
	if c.Roots.Pool == nil && len(bytes.TrimSpace(ca)) > 0 {
		c.warn("the key cacert holds no PEM certificate, so the system's roots are used")
	}
	return nil
}
