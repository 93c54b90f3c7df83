package simcloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// DefaultProject names the project that every cloud starts with.
const DefaultProject = "demo"

// Project is a Keystone project, in the domain Default, and its one user.
type Project struct {
	ID, Name                    string
	UserID, Username, Password  string
	ApplicationCredentialID     string
	ApplicationCredentialName   string
	ApplicationCredentialSecret string
	// MonitorQuota and MemberQuota are -1 for no limit.
	MonitorQuota, MemberQuota int
	// Admin lets the user see every project's load balancers.
	Admin bool
	// Forbidden takes away the role that Octavia's policy asks for.
	Forbidden bool
}

type token struct {
	project *Project
	expires time.Time
}

// Project returns the named project, which it creates if need be.
func (c *Cloud) Project(name string) Project {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *c.project(name)
}

// EditProject changes a project's quota, rights or secrets. Tokens stay valid.
func (c *Cloud) EditProject(name string, edit func(*Project)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(c.project(name))
}

func (c *Cloud) project(name string) *Project {
	if c.projects[name] == nil {
		c.projects[name] = &Project{
			ID: c.keystoneID(), Name: name, MonitorQuota: -1, MemberQuota: -1,
			UserID: c.keystoneID(), Username: name, Password: "password-of-" + name,
			ApplicationCredentialID: c.keystoneID(), ApplicationCredentialName: name,
			ApplicationCredentialSecret: "secret-of-" + name,
		}
	}
	return c.projects[name]
}

func (c *Cloud) keystoneID() string { return strings.ReplaceAll(c.newID(nil), "-", "") }

// ExpireTokens ends every token issued so far.
func (c *Cloud) ExpireTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.tokens)
}

// AuthURL returns Keystone's address on a cloud that is served at baseURL.
func AuthURL(baseURL string) string { return baseURL + "/identity/v3" }

// CloudsYAML returns a clouds.yaml for a project of the cloud served at baseURL.
// Its clouds are "sim", by password, and "sim-appcred".
func (c *Cloud) CloudsYAML(baseURL, project string) []byte {
	p := c.Project(project)
	return fmt.Appendf(nil, `clouds:
  sim:
    region_name: %[1]q
    auth:
      auth_url: %[2]q
      username: %[3]q
      password: %[4]q
      project_name: %[5]q
      user_domain_name: Default
      project_domain_name: Default
  sim-appcred:
    region_name: %[1]q
    auth_type: v3applicationcredential
    auth:
      auth_url: %[2]q
      application_credential_id: %[6]q
      application_credential_secret: %[7]q
`, c.options.Regions[0], AuthURL(baseURL), p.Username, p.Password, p.Name,
		p.ApplicationCredentialID, p.ApplicationCredentialSecret)
}

// reference is how Keystone is told of a user or a project: by id, or by name and domain.
type reference struct {
	ID, Name, Password string
	Domain             struct{ ID, Name string }
}

func (r reference) means(id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	return r.Name == name && strings.EqualFold(cmp.Or(r.Domain.ID, r.Domain.Name), "default")
}

type identity struct {
	Password   *struct{ User reference }
	Token      *struct{ ID string }
	Credential *struct {
		ID, Name, Secret string
		User             reference
	} `json:"application_credential"`
}

func (c *Cloud) identify(who identity, now time.Time) *Project {
	if who.Token != nil {
		return c.bearer(who.Token.ID, now)
	}
	for _, p := range c.projects {
		if pw := who.Password; pw != nil && pw.User.means(p.UserID, p.Username) && pw.User.Password == p.Password {
			return p
		}
		if ac := who.Credential; ac != nil && ac.Secret == p.ApplicationCredentialSecret &&
			(ac.ID == p.ApplicationCredentialID || ac.Name == p.ApplicationCredentialName && ac.User.means(p.UserID, p.Username)) {
			return p
		}
	}
	return nil
}

// bearer returns the project of a token that is still good.
func (c *Cloud) bearer(id string, now time.Time) *Project {
	if t, ok := c.tokens[id]; ok && now.Before(t.expires) {
		return t.project
	}
	return nil
}

func (x *call) issueToken() reply {
	var body struct {
		Auth struct {
			Identity identity
			Scope    *struct{ Project reference }
		}
	}
	if err := json.Unmarshal([]byte(x.Body), &body); err != nil {
		return keystoneError(http.StatusBadRequest, "Expecting to find valid JSON in request body.")
	}
	who, scope := body.Auth.Identity, body.Auth.Scope
	p := x.identify(who, x.At)
	if p == nil || scope != nil && (who.Credential != nil || !scope.Project.means(p.ID, p.Name)) {
		return unauthorized()
	}
	x.Request.Project = p.Name
	id := "token-" + x.keystoneID()
	x.tokens[id] = token{p, x.At.Add(x.options.TokenTTL)}
	answer := x.describeToken(id, scope != nil || who.Credential != nil)
	answer.status = http.StatusCreated
	return answer
}

func (x *call) showToken() reply {
	if x.bearer(x.token, x.At) == nil {
		return unauthorized()
	}
	return x.describeToken(x.token, true)
}

func (x *call) describeToken(id string, scoped bool) reply {
	const layout = "2006-01-02T15:04:05.000000Z"
	t, domain := x.tokens[id], object{"id": "default", "name": "Default"}
	body := object{
		"issued_at":  t.expires.Add(-x.options.TokenTTL).UTC().Format(layout),
		"expires_at": t.expires.UTC().Format(layout),
		"user":       object{"id": t.project.UserID, "name": t.project.Username, "domain": domain},
	}
	if scoped {
		body["project"] = object{"id": t.project.ID, "name": t.project.Name, "domain": domain}
		body["catalog"] = x.catalog()
	}
	return reply{status: http.StatusOK, body: object{"token": body}, header: http.Header{"X-Subject-Token": {id}}}
}

func (x *call) catalog() []object {
	var keystone, octavia, neutron []object
	for _, region := range x.options.Regions {
		for _, kind := range []string{"public", "internal", "admin"} {
			endpoint := func(url string) object {
				return object{"id": region + "-" + kind, "region": region, "region_id": region, "interface": kind, "url": url}
			}
			keystone = append(keystone, endpoint(AuthURL(x.origin)))
			octavia = append(octavia, endpoint(x.origin+"/load-balancer/"+region+"/"+kind))
			neutron = append(neutron, endpoint(x.origin+"/network"))
		}
	}
	return []object{
		{"id": "keystone", "name": "keystone", "type": "identity", "endpoints": keystone},
		{"id": "octavia", "name": "octavia", "type": "load-balancer", "endpoints": octavia},
		{"id": "neutron", "name": "neutron", "type": "network", "endpoints": neutron},
	}
}

func (x *call) keystone() reply {
	version := object{"id": "v3.14", "status": "stable", "links": []object{{"rel": "self", "href": AuthURL(x.origin) + "/"}}}
	switch x.Route {
	case RouteToken:
		return x.issueToken()
	case "GET identity/v3/auth/tokens":
		return x.showToken()
	case "GET identity/v3":
		return reply{status: http.StatusOK, body: object{"version": version}}
	case "GET identity":
		return reply{status: http.StatusMultipleChoices, body: object{"versions": object{"values": []object{version}}}}
	}
	return keystoneError(http.StatusNotFound, "The resource could not be found.")
}

func keystoneError(status int, message string) reply {
	return reply{status: status, body: object{"error": object{"code": status, "title": http.StatusText(status), "message": message}}}
}

func unauthorized() reply {
	return keystoneError(http.StatusUnauthorized, "The request you have made requires authentication.")
}
