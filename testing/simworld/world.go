// Package simworld is the world that tests put lbhealth in: a simulated cloud, clusters
// with their load balancers and API servers, and a stand-in for CAPO. It opens no
// socket, so it runs inside testing/synctest. Each test brings its own faults.
package simworld

import (
	"context"
	"net/http"

	"github.com/lbhealth/lbhealth/pkg/credentials"
	"github.com/lbhealth/lbhealth/pkg/octavia"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

const cloudURL = "http://sim.test"

// World is a simulated cloud, to which clusters are added.
type World struct{ *simcloud.Cloud }

// New returns a world that has no clusters.
func New(options simcloud.Options) World { return World{simcloud.New(options)} }

// Secret returns the clouds.yaml of a project.
func (w World) Secret(project string) []byte { return w.CloudsYAML(cloudURL, project) }

// ReadSecret reads a clouds.yaml as the controller does.
func ReadSecret(cloudsYAML []byte) (credentials.Credentials, error) {
	return credentials.FromSecret("default/cloud", map[string][]byte{"clouds.yaml": cloudsYAML}, "sim", "", nil)
}

// Client returns lbhealth's client for the default project.
func (w World) Client(options octavia.Options) (*octavia.Client, error) {
	p := w.Project(simcloud.DefaultProject)
	return octavia.NewClouds(options).Client(credentials.Credentials{
		AuthURL: simcloud.AuthURL(cloudURL), ApplicationCredentialID: p.ApplicationCredentialID, ApplicationCredentialSecret: p.ApplicationCredentialSecret,
	})
}

// LogIn returns a client of that project for those who are not lbhealth.
func (w World) LogIn(ctx context.Context, transport Transport) (*cloudapi.Client, error) {
	p := w.Project(simcloud.DefaultProject)
	return cloudapi.Login(ctx, cloudapi.Auth{URL: simcloud.AuthURL(cloudURL), Username: p.Username, Password: p.Password, Project: p.Name}, transport)
}

// Transport makes an http.RoundTripper of a function.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f Transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Send has one request meet a fault, and returns the cloud's record of it. That has no Route
// if the caller had given up. Send replaces the cloud's hook and record, so calls must not overlap.
func (w World) Send(r *http.Request, fault simcloud.Fault) (simcloud.Request, *http.Response, error) {
	w.ForgetRequests()
	w.SetHook(func(simcloud.Request) simcloud.Fault { return fault })
	reply, err := w.RoundTrip(r)
	if seen := w.Requests(); len(seen) > 0 {
		return seen[0], reply, err
	}
	return simcloud.Request{Method: http.MethodGet}, reply, err
}
