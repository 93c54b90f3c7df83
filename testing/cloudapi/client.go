// Package cloudapi is a plain Keystone and Octavia client for tests. It shares
// no code with the product, so it can judge the product's work, and it speaks
// to the simulator and the lab alike.
package cloudapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"
)

// Object is a JSON object.
type Object = map[string]any

// Auth is the auth block of a clouds.yaml entry, in the domain Default.
type Auth struct {
	URL                         string `json:"auth_url"`
	Username                    string `json:"username"`
	Password                    string `json:"password"`
	Project                     string `json:"project_name"`
	ApplicationCredentialID     string `json:"application_credential_id"`
	ApplicationCredentialSecret string `json:"application_credential_secret"`
}

// ReadAuth picks a cloud out of a clouds.yaml.
func ReadAuth(cloudsYAML []byte, cloud string) (Auth, error) {
	var file struct {
		Clouds map[string]struct{ Auth Auth }
	}
	if err := yaml.Unmarshal(cloudsYAML, &file); err != nil {
		return Auth{}, fmt.Errorf("read clouds.yaml: %w", err)
	}
	entry, ok := file.Clouds[cloud]
	if !ok {
		return Auth{}, fmt.Errorf("clouds.yaml has no cloud %q", cloud)
	}
	return entry.Auth, nil
}

func (a Auth) request() Object {
	if a.ApplicationCredentialID != "" {
		credential := Object{"id": a.ApplicationCredentialID, "secret": a.ApplicationCredentialSecret}
		return Object{"identity": Object{"methods": []string{"application_credential"}, "application_credential": credential}}
	}
	domain := Object{"id": "default"}
	user := Object{"name": a.Username, "password": a.Password, "domain": domain}
	return Object{
		"identity": Object{"methods": []string{"password"}, "password": Object{"user": user}},
		"scope":    Object{"project": Object{"name": a.Project, "domain": domain}},
	}
}

// UserAgent tells this client's requests from the product's.
const UserAgent = "cloudapi"

// Client is a session in one project. It renews its token when that is refused.
type Client struct {
	ProjectID string
	// Endpoint is Octavia's first public endpoint.
	Endpoint string

	auth  Auth
	http  *http.Client
	mu    sync.Mutex
	token string
}

// Login authenticates. A nil transport means the default one.
func Login(ctx context.Context, auth Auth, transport http.RoundTripper) (*Client, error) {
	c := &Client{auth: auth, http: &http.Client{Transport: transport, Timeout: 2 * time.Minute}}
	token, err := c.renew(ctx)
	if err != nil {
		return nil, err
	}
	c.ProjectID = token.Project.ID
	for _, service := range token.Catalog {
		for _, endpoint := range service.Endpoints {
			if service.Type == "load-balancer" && endpoint.Interface == "public" {
				c.Endpoint = endpoint.URL
				return c, nil
			}
		}
	}
	return nil, errors.New("the catalog has no public load-balancer endpoint")
}

type tokenBody struct {
	Project struct{ ID string }
	Catalog []struct {
		Type      string
		Endpoints []struct{ Interface, URL string }
	}
}

func (c *Client) renew(ctx context.Context) (tokenBody, error) {
	var reply struct{ Token tokenBody }
	header, err := c.send(ctx, "", http.MethodPost, c.auth.URL+"/auth/tokens", Object{"auth": c.auth.request()}, &reply)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.token = header.Get("X-Subject-Token")
	}
	return reply.Token, err
}

// Error is a reply with a status of 400 or more.
type Error struct {
	Request string
	Status  int
	// Message is Octavia's faultstring, Keystone's message, or else the body.
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %d %s", e.Request, e.Status, e.Message) }

// Status returns the status of an Error, and 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Do sends body and decodes the reply into into; either may be nil. The path is
// a whole URL, or what follows Octavia's /v2.0/lbaas/.
func (c *Client) Do(ctx context.Context, method, path string, body, into any) error {
	for renewed := false; ; renewed = true {
		c.mu.Lock()
		token := c.token
		c.mu.Unlock()
		err := c.DoWithToken(ctx, token, method, path, body, into)
		if renewed || Status(err) != http.StatusUnauthorized {
			return err
		}
		if _, err := c.renew(ctx); err != nil {
			return err
		}
	}
}

// DoWithToken is Do with a token of the caller's, or none.
func (c *Client) DoWithToken(ctx context.Context, token, method, path string, body, into any) error {
	if !strings.HasPrefix(path, "http") {
		path = c.Endpoint + "/v2.0/lbaas/" + path
	}
	_, err := c.send(ctx, token, method, path, body, into)
	return err
}

func (c *Client) send(ctx context.Context, token, method, url string, body, into any) (http.Header, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, &payload)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {UserAgent}}
	if token != "" {
		request.Header.Set("X-Auth-Token", token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, url, err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		var fault struct {
			Faultstring string
			Error       struct{ Message string }
		}
		_ = json.Unmarshal(data, &fault) // any other body is quoted whole
		return nil, &Error{method + " " + url, response.StatusCode, cmp.Or(fault.Faultstring, fault.Error.Message, string(data))}
	}
	if into != nil {
		err = json.Unmarshal(data, into)
	}
	return response.Header, err
}
