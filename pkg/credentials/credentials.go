// Package credentials resolves how to log in to a cloud: from a tenant's Secret
// as CAPO does, or from the operator's files and environment as the openstack
// client does. It makes no request.
package credentials

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
)

// Credentials is one fully resolved way to log in. Of a password, a token and an
// application credential it holds exactly one. Printed, logged or marshalled,
// it shows no secret.
type Credentials struct {
	AuthURL string

	UserID         string
	Username       string
	Password       string `json:"-"`
	UserDomainID   string
	UserDomainName string

	Token string `json:"-"`

	ApplicationCredentialID     string
	ApplicationCredentialName   string
	ApplicationCredentialSecret string `json:"-"`

	// The scope: a project's ID alone, its name with one domain, or nothing. An
	// application credential carries its own.
	ProjectID         string
	ProjectName       string
	ProjectDomainID   string
	ProjectDomainName string

	// Region is empty for the catalog's first match.
	Region string
	// Interface is public, internal or admin.
	Interface string
	// Endpoint replaces the catalog's. It never comes from a Secret.
	Endpoint string

	Insecure bool
	Roots    Roots `json:"-"`
	// ClientCert and ClientKey are PEM.
	ClientCert []byte
	ClientKey  []byte `json:"-"`

	// Source names the credentials in messages.
	Source string
	// CAHint says where to put a CA, for an unknown-authority error.
	CAHint string
	// Ignored names the keys that were not read, for a login that is refused. It is empty if there are none.
	Ignored  string
	Warnings []string
}

// Fingerprint is equal for two credentials only if they can share a client. It
// is an unsalted hash of secrets: a key for maps, not for logs.
func (c Credentials) Fingerprint() string {
	hash := sha256.New()
	// Quoting keeps the fields apart.
	fmt.Fprintf(hash, "%t %q", c.Insecure, append(c.login(), c.Ignored, string(c.Roots.digest[:]), string(c.ClientCert), string(c.ClientKey)))
	return hex.EncodeToString(hash.Sum(nil))
}

// login lists the fields that say who logs in, and where.
func (c Credentials) login() []string {
	return []string{
		c.AuthURL, c.UserID, c.Username, c.Password, c.UserDomainID, c.UserDomainName, c.Token,
		c.ApplicationCredentialID, c.ApplicationCredentialName, c.ApplicationCredentialSecret,
		c.ProjectID, c.ProjectName, c.ProjectDomainID, c.ProjectDomainName,
		c.Region, c.Interface, c.Endpoint,
	}
}

// String names the source and nothing else.
func (c Credentials) String() string { return "credentials from " + c.Source }

// Format keeps every verb, %#v and %d included, from showing the fields.
func (c Credentials) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, c.String()) }

// LogValue does the same for slog.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

func (c *Credentials) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
