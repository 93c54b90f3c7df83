package octavia

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// session is one token, and what was learnt with it.
type session struct {
	provider *gophercloud.ProviderClient
	// base is the Octavia URL up to and including "/v2.0/lbaas/".
	base     string
	apiMinor int
	// network is Neutron's root URL. If the catalog has none, noNetwork says so.
	network   string
	noNetwork error
}

// Many clusters share a client. A delay after a failure keeps them from
// locking the account between them.
const (
	delayWhenDenied = 30 * time.Second
	delayOtherwise  = time.Second
)

// login returns a session other than the rejected one. A token is used until
// Octavia refuses it, which needs no trust in anyone's clock.
func (c *Client) login(ctx context.Context, rejected *session) (*session, error) {
	select {
	case c.loginLock <- struct{}{}:
		defer func() { <-c.loginLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.session != nil && c.session != rejected {
		return c.session, nil
	}
	if c.tokenOnly {
		c.session = nil
		return nil, failure(lb.ErrDenied, "the last token has ended")
	}
	if time.Now().Before(c.nextLogin) {
		return nil, c.loginErr
	}
	attempt, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.session, c.loginErr = c.authenticate(attempt)
	switch {
	case c.loginErr == nil:
		c.lastToken.Store(c.session)
	case errors.Is(c.loginErr, lb.ErrDenied):
		c.nextLogin = time.Now().Add(delayWhenDenied)
	case ctx.Err() == nil:
		c.nextLogin = time.Now().Add(delayOtherwise)
	}
	return c.session, c.loginErr
}

func (c *Client) authenticate(ctx context.Context) (*session, error) {
	s, root, err := c.newSession(ctx)
	if err != nil {
		return nil, err
	}
	if s.apiMinor, err = c.apiMinor(ctx, s.provider, root); err != nil {
		return nil, fmt.Errorf("read Octavia's API versions: %w", c.classify(err))
	}
	return s, nil
}

// newSession gets a token from Keystone, and Octavia's root URL.
func (c *Client) newSession(ctx context.Context) (*session, string, error) {
	ctx, turn := withLoginTurn(ctx)
	defer turn.end()
	started := time.Now()
	provider, err := c.keystone(ctx)
	if err == nil {
		err = openstack.AuthenticateV3(ctx, provider, c.authOptions(), gophercloud.EndpointOpts{})
	}
	c.record(http.MethodPost, "token", started, http.StatusCreated, err)
	if err != nil {
		if err = c.classify(err); errors.Is(err, lb.ErrRefused) || errors.Is(err, lb.ErrNotFound) {
			// Keystone answers 404 for a deleted application credential.
			err = failure(lb.ErrDenied, "%v; check auth_url and the credentials", err)
		}
		if errors.Is(err, lb.ErrDenied) && c.creds.Ignored != "" {
			err = failure(lb.ErrDenied, "%v; %s", err, c.creds.Ignored)
		}
		return nil, "", fmt.Errorf("log in to Keystone: %w", err)
	}
	root, err := c.endpoint(ctx, provider)
	if err != nil {
		return nil, "", err
	}
	s := &session{provider: provider, base: root + "v2.0/lbaas/"}
	s.network, s.noNetwork = c.fromCatalog(ctx, provider, "network")
	// These two drop Keystone's reply, which decoded can take tens of MiB, and would last as long as the session.
	provider.SetToken(provider.Token())
	provider.EndpointLocator = nil
	return s, root, nil
}

// keystone returns a client for the v3 API, discovered if auth_url has no version.
func (c *Client) keystone(ctx context.Context) (*gophercloud.ProviderClient, error) {
	provider, err := openstack.NewClient(c.creds.AuthURL)
	if err != nil {
		return nil, err
	}
	provider.HTTPClient = c.http
	provider.UserAgent.Prepend("lbhealth")
	_, found, err := utils.ChooseVersion(ctx, provider, []*utils.Version{{ID: "v3", Priority: 1, Suffix: "/v3/"}})
	if err != nil {
		return nil, err
	}
	// The link is the server's word. The password goes only where the user sent it.
	link, linkErr := url.Parse(found)
	given, givenErr := url.Parse(c.creds.AuthURL)
	if linkErr == nil && givenErr == nil && origin(link) == origin(given) {
		provider.IdentityBase = withoutVersion(found)
	}
	return provider, nil
}

func (c *Client) authOptions() *gophercloud.AuthOptions {
	creds := c.creds
	return &gophercloud.AuthOptions{
		UserID: creds.UserID, Username: creds.Username, Password: creds.Password,
		DomainID: creds.UserDomainID, DomainName: creds.UserDomainName, TokenID: creds.Token,
		ApplicationCredentialID:     creds.ApplicationCredentialID,
		ApplicationCredentialName:   creds.ApplicationCredentialName,
		ApplicationCredentialSecret: creds.ApplicationCredentialSecret,
		Scope: &gophercloud.AuthScope{
			ProjectID: creds.ProjectID, ProjectName: creds.ProjectName,
			DomainID: creds.ProjectDomainID, DomainName: creds.ProjectDomainName,
		},
	}
}

// endpoint returns Octavia's root URL.
func (c *Client) endpoint(ctx context.Context, provider *gophercloud.ProviderClient) (string, error) {
	if c.creds.Endpoint != "" {
		return withoutVersion(c.creds.Endpoint), nil
	}
	return c.fromCatalog(ctx, provider, "load-balancer")
}

// fromCatalog returns the root URL of a service.
func (c *Client) fromCatalog(ctx context.Context, provider *gophercloud.ProviderClient, service string) (string, error) {
	wanted := gophercloud.EndpointOpts{
		Type: service, Region: c.creds.Region,
		Availability: gophercloud.Availability(cmp.Or(c.creds.Interface, "public")),
	}
	if token, ok := provider.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	}); ok {
		if catalog, err := token.ExtractServiceCatalog(); err == nil {
			if endpoint, err := openstack.V3Endpoint(ctx, provider, catalog, wanted); err == nil {
				return withoutVersion(endpoint), nil
			}
		}
	}
	return "", failure(lb.ErrDenied, "the catalog has no %s %s endpoint in region %q; check the region, the interface and the project", wanted.Availability, service, wanted.Region)
}

var versionSuffix = regexp.MustCompile(`/v[0-9.]+$`)

func withoutVersion(endpoint string) string {
	return versionSuffix.ReplaceAllString(strings.TrimRight(endpoint, "/"), "") + "/"
}

func (c *Client) apiMinor(ctx context.Context, provider *gophercloud.ProviderClient, root string) (int, error) {
	ctx, err := c.wait(ctx, lb.Urgent)
	if err != nil {
		return 0, err
	}
	var reply struct{ Versions []struct{ ID string } }
	started := time.Now()
	_, err = provider.Request(ctx, http.MethodGet, root, &gophercloud.RequestOpts{ //nolint:bodyclose // gophercloud closes it
		JSONResponse: &reply, OkCodes: []int{http.StatusOK, http.StatusMultipleChoices},
	})
	c.record(http.MethodGet, "versions", started, http.StatusOK, err)
	newest := -1
	for _, version := range reply.Versions {
		if minor, err := strconv.Atoi(strings.TrimPrefix(version.ID, "v2.")); err == nil {
			newest = max(newest, minor)
		}
	}
	if err == nil && newest < 0 {
		err = failure(nil, "the endpoint offers no version 2")
	}
	return newest, err
}
