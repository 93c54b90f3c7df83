// Package simcloud is a stand-in for Keystone and Octavia, with the amphora and
// OVN providers. testing/contract holds it to the behaviour of the real ones.
//
// A Cloud is an http.Handler and, for tests without sockets, an
// http.RoundTripper. It starts no goroutine: each request works out from
// time.Now what has happened since the last, so it runs inside testing/synctest.
package simcloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Options shape a Cloud. The zero value answers at once and finishes changes at once.
type Options struct {
	// Latency is added to every request.
	Latency time.Duration
	// ChangeTime is how long a change stays pending.
	ChangeTime time.Duration
	// Heartbeat is how often an amphora reports member health; 10 s by default.
	Heartbeat time.Duration
	// TokenTTL is an hour by default.
	TokenTTL time.Duration
	// APIMinor is the N of the newest API version, 2.N; 26 by default.
	APIMinor int
	// PageSize caps a page of a list; 1000 by default.
	PageSize int
	// Regions each get a public, an internal and an admin endpoint; RegionOne by default.
	Regions []string
	// OVN is the provider's release; OVN3 by default.
	OVN OVNRelease
	// OVNAgentLag is how long that provider's agent takes to react to OVN.
	OVNAgentLag time.Duration
	// NoFiltering drops the filters of every list, as allow_filtering=false does.
	NoFiltering bool
	// NoRecording leaves Requests empty. Counts are kept regardless.
	NoRecording bool
}

// Cloud is one simulated OpenStack cloud. It is safe for concurrent use.
type Cloud struct {
	options Options

	mu        sync.Mutex
	serial    int
	changes   int
	projects  map[string]*Project // by name
	tokens    map[string]token
	balancers []*State
	byProject map[string][]*State
	owners    map[string]*State // by the id of a load balancer or of any part of one
	hook      func(Request) Fault
	requests  []Request
	counts    map[string]int
}

// New returns a cloud that has DefaultProject and no load balancers.
func New(options Options) *Cloud {
	options.Heartbeat = cmp.Or(options.Heartbeat, 10*time.Second)
	options.TokenTTL = cmp.Or(options.TokenTTL, time.Hour)
	options.APIMinor = cmp.Or(options.APIMinor, 26)
	options.PageSize = cmp.Or(options.PageSize, 1000)
	if len(options.Regions) == 0 {
		options.Regions = []string{"RegionOne"}
	}
	c := &Cloud{
		options:   options,
		projects:  map[string]*Project{},
		tokens:    map[string]token{},
		byProject: map[string][]*State{},
		owners:    map[string]*State{},
		counts:    map[string]int{},
	}
	c.Project(DefaultProject)
	return c
}

// newID returns an id shaped like a UUID. Ids repeat from run to run, so that a seed does.
func (c *Cloud) newID(owner *State) string {
	c.serial++
	id := fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(c.serial)*2654435761, c.serial)
	if owner != nil {
		c.owners[id] = owner
	}
	return id
}

// SetHook has every later request shown to hook, which says what goes wrong with
// it. The hook runs outside the cloud's lock, so it may block or call the cloud.
func (c *Cloud) SetHook(hook func(Request) Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// Requests returns the requests so far, in the order of their effects.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// Writes returns those of Requests that asked Octavia for a change, granted or not.
func (c *Cloud) Writes() []Request {
	return slices.DeleteFunc(c.Requests(), func(r Request) bool { return !r.IsWrite() })
}

// Counts returns the number of requests so far, by Request.Route.
func (c *Cloud) Counts() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// ForgetRequests empties Requests, Writes and Counts.
func (c *Cloud) ForgetRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = nil
	clear(c.counts)
}
