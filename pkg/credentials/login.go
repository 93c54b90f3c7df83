package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// authKeys are the keys of the auth block that both readers know.
var authKeys = []string{
	"auth_url", "user_id", "username", "password", "token",
	"application_credential_id", "application_credential_name", "application_credential_secret",
	"project_id", "project_name", "domain_id", "domain_name",
	"user_domain_id", "user_domain_name", "project_domain_id", "project_domain_name",
}

// readAuth copies an auth block. domain_id and domain_name fill in for the
// user's and the project's domain, and defaultDomain, an ID, comes last.
func readAuth(auth tree, defaultDomain string) (Credentials, error) {
	if err := auth.requireText(authKeys...); err != nil {
		return Credentials{}, fmt.Errorf("auth.%w", err)
	}
	c := Credentials{
		AuthURL:                     strings.TrimSpace(auth.text("auth_url")),
		UserID:                      auth.text("user_id"),
		Username:                    auth.text("username"),
		Password:                    auth.text("password"),
		Token:                       auth.text("token"),
		ApplicationCredentialID:     auth.text("application_credential_id"),
		ApplicationCredentialName:   auth.text("application_credential_name"),
		ApplicationCredentialSecret: auth.text("application_credential_secret"),
		ProjectID:                   auth.text("project_id"),
		ProjectName:                 auth.text("project_name"),
		UserDomainID:                auth.text("user_domain_id"),
		UserDomainName:              auth.text("user_domain_name"),
	}
	// With no project, domain_id and domain_name are a scope, and not the user's domain.
	if c.ProjectID != "" || c.ProjectName != "" || c.hasApplicationCredential() {
		c.UserDomainID = auth.text("user_domain_id", "domain_id")
		c.UserDomainName = auth.text("user_domain_name", "domain_name")
		c.ProjectDomainID = auth.text("project_domain_id", "domain_id")
		c.ProjectDomainName = auth.text("project_domain_name", "domain_name")
	}
	if c.UserDomainName == "" {
		c.UserDomainID = cmp.Or(c.UserDomainID, defaultDomain)
	}
	if c.ProjectDomainName == "" {
		c.ProjectDomainID = cmp.Or(c.ProjectDomainID, defaultDomain)
	}
	return c, nil
}

func (c *Credentials) hasApplicationCredential() bool {
	return c.ApplicationCredentialID != "" || c.ApplicationCredentialName != "" || c.ApplicationCredentialSecret != ""
}

type method int

const (
	byPassword method = iota
	byToken
	byApplicationCredential
)

// settle checks that the method has what it needs, and clears what it does not use.
func (c *Credentials) settle(m method, identityVersion string) error {
	if err := checkURL("auth.auth_url", c.AuthURL); err != nil {
		return err
	}
	if strings.HasPrefix(identityVersion, "2") || identityVersion == "" && strings.Contains(c.AuthURL, "/v2.0") {
		return errors.New("identity API v2 is not supported; use Keystone's v3")
	}
	if m != byPassword {
		c.Password = ""
	}
	if m != byToken {
		c.Token = ""
	}
	switch m {
	case byApplicationCredential:
		c.clearScope()
		return c.settleApplicationCredential()
	case byToken:
		c.clearUser()
		if c.Token == "" {
			return errors.New("auth.token is missing")
		}
	case byPassword:
		if c.Password == "" {
			return errors.New("auth.password is missing; add it (Horizon's download leaves it out), or use an application credential")
		}
		if err := c.checkUser(); err != nil {
			return err
		}
	}
	c.ApplicationCredentialID, c.ApplicationCredentialName, c.ApplicationCredentialSecret = "", "", ""
	return c.settleScope()
}

func (c *Credentials) settleApplicationCredential() error {
	switch {
	case c.ApplicationCredentialSecret == "":
		return errors.New("auth.application_credential_secret is missing")
	case c.ApplicationCredentialID != "":
		c.ApplicationCredentialName = ""
		c.clearUser()
		return nil
	case c.ApplicationCredentialName == "":
		return errors.New("auth.application_credential_id is missing")
	}
	// A name is unique only for its user. Here gophercloud takes IDs over names, without complaint.
	c.preferUserIDs()
	return c.checkUser()
}

func (c *Credentials) preferUserIDs() {
	if c.UserID != "" {
		c.Username, c.UserDomainID, c.UserDomainName = "", "", ""
	}
	if c.UserDomainID != "" {
		c.UserDomainName = ""
	}
}

func (c *Credentials) checkUser() error {
	hasDomain := c.UserDomainID != "" || c.UserDomainName != ""
	switch {
	case c.UserID == "" && c.Username == "":
		return errors.New("auth.username is missing")
	case c.UserID != "" && c.Username != "":
		return errors.New("the user is given both ways; drop auth.user_id or auth.username")
	case c.UserID != "" && hasDomain:
		return errors.New("auth.user_id takes no domain; drop the user's domain, or use auth.username")
	case c.Username != "" && !hasDomain:
		return errors.New("auth.username needs its domain; add auth.user_domain_name or auth.user_domain_id")
	case c.UserDomainID != "" && c.UserDomainName != "":
		return bothDomains("user")
	}
	return nil
}

func (c *Credentials) settleScope() error {
	switch {
	case c.ProjectID != "":
		c.ProjectName, c.ProjectDomainID, c.ProjectDomainName = "", "", ""
	case c.ProjectName == "":
		c.clearScope()
		c.warn("no project is in scope, so Keystone picks the user's default project, if any; set auth.project_id")
	case c.ProjectDomainID == "" && c.ProjectDomainName == "":
		return errors.New("auth.project_name needs its domain; add auth.project_domain_name or auth.project_domain_id, or use auth.project_id")
	case c.ProjectDomainID != "" && c.ProjectDomainName != "":
		return bothDomains("project")
	}
	return nil
}

func bothDomains(of string) error {
	return fmt.Errorf("the %[1]s's domain is given both ways; drop auth.%[1]s_domain_id or auth.%[1]s_domain_name "+
		"(domain_id and domain_name fill in for them)", of)
}

func (c *Credentials) clearUser() {
	c.UserID, c.Username, c.UserDomainID, c.UserDomainName = "", "", "", ""
}

func (c *Credentials) clearScope() {
	c.ProjectID, c.ProjectName, c.ProjectDomainID, c.ProjectDomainName = "", "", "", ""
}

// checkURL never repeats the URL, which could hold a password.
func checkURL(key, raw string) error {
	u, err := url.Parse(raw)
	switch {
	case raw == "":
		return fmt.Errorf("%s is missing", key)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%s must be an http:// or https:// URL", key)
	case u.User != nil:
		return fmt.Errorf("%s must not hold a user or a password", key)
	}
	return nil
}

// readInterface accepts the old spellings too, such as internalURL.
func readInterface(name string) (string, bool) {
	switch name = strings.TrimSuffix(name, "URL"); name {
	case "internal", "admin":
		return name, true
	}
	return "public", name == "" || name == "public"
}
