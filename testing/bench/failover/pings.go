package main

import (
	"errors"
	"net/http"
	"os"
	"sync"

	"k8s.io/client-go/rest"
)

// pings is how soon a client gives up a silent connection.
type pings string

const (
	defaultPings pings = "default" // a ping after 30 s of silence, and 15 s for its answer
	quickPings   pings = "quick"
)

var quickPingVariables = map[string]string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS": "10", "HTTP2_PING_TIMEOUT_SECONDS": "5"}

// environment is held while a transport is built, which is when client-go reads the variables.
var environment sync.Mutex

func (p pings) httpClient(config *rest.Config) (*http.Client, error) {
	environment.Lock()
	defer environment.Unlock()
	if err := p.export(); err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	// The controller and the API servers inherit our environment.
	return client, errors.Join(err, defaultPings.export())
}

func (p pings) export() error {
	var errs []error
	for name, value := range quickPingVariables {
		if p == quickPings {
			errs = append(errs, os.Setenv(name, value))
		} else {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	return errors.Join(errs...)
}
