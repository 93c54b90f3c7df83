package twin

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/testing/simcloud"
	"github.com/lbhealth/lbhealth/testing/wait"
)

// fault is what goes wrong with one write of lbhealth's.
type fault string

const (
	noFault     fault = ""
	lostRequest fault = "lost request"
	unavailable fault = "503"
	lostReply   fault = "lost reply"
	// lateReply is a proxy that gives up on an Octavia which then does the work.
	lateReply fault = "504 after the effect"
	// overtaken gets a real 409: somebody else's change starts just before ours arrives.
	overtaken   fault = "overtaken"
	killedAfter fault = "killed before the reply"
)

var faults = []fault{lostRequest, unavailable, lostReply, lostReply, lateReply, overtaken, killedAfter}

var effects = map[fault]simcloud.Fault{
	lostRequest: {Drop: true},
	unavailable: {Status: http.StatusServiceUnavailable},
	lostReply:   {Drop: true, AfterEffect: true},
	lateReply:   {Status: http.StatusGatewayTimeout, AfterEffect: true},
}

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/lbaas/")
}

// RoundTrip is the process's way to the cloud.
func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	f, latency := noFault, time.Duration(0)
	p.locked(func() {
		latency = 10*time.Millisecond + upTo(p.dice, 100*time.Millisecond)
		if isWrite(r) && !p.calm && !p.killed && !p.octaviaDown && !p.writesDown && chance(p.dice, p.faultOdds) {
			f = pick(p.dice, faults...)
		}
	})
	if f == overtaken {
		p.overtake(r.Context())
	}
	if wait.Sleep(r.Context(), latency) != nil {
		return nil, r.Context().Err()
	}
	reply, err := p.send(r, f)
	if f == killedAfter {
		p.end(true, 5*time.Second)
	}
	return reply, err
}

// send passes a request to the cloud, and records what the judge needs of it.
func (p *process) send(r *http.Request, f fault) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return nil, errors.New("the process is dead")
	}
	if p.heard == identityDenied {
		p.whileDenied = append(p.whileDenied, time.Since(p.heardAt))
	}
	if f == lostRequest || f == unavailable {
		p.turnedAway = true
	}
	var before moment
	if isWrite(r) {
		before = p.now()
	}
	request, reply, err := p.serve(r, effects[f])
	switch {
	case request.IsWrite():
		p.recordWrite(request, f, before)
		if request.Changed && request.Method == http.MethodDelete && !p.calm && chance(p.dice, p.gapRace) {
			p.wakeCAPO(p.changeTime + 500*time.Millisecond)
		}
	case request.Route == simcloud.RouteToken && request.Status == http.StatusCreated:
		p.hasToken = p.hasToken || !p.heard.unusable() // a login that ends after that is not used
	case request.Route == "GET pools/ID" && request.Status == http.StatusOK && !p.ours.State().Provisioning.Pending():
		p.readings = append(p.readings, time.Now())
	}
	return reply, err
}

// serve has the cloud answer at once, and returns its record of the request. w.mu is held.
func (w *world) serve(r *http.Request, effect simcloud.Fault) (simcloud.Request, *http.Response, error) {
	toOctavia := strings.Contains(r.URL.Path, "/load-balancer")
	switch {
	case w.octaviaDown && toOctavia:
		effect = simcloud.Fault{Status: http.StatusServiceUnavailable}
	case w.writesDown && isWrite(r):
		effect = simcloud.Fault{Status: http.StatusInternalServerError}
	case w.listsDown && strings.HasSuffix(r.URL.Path, "/loadbalancers") && !r.URL.Query().Has("name"):
		effect = simcloud.Fault{Status: http.StatusGatewayTimeout}
	}
	return w.cloud.Send(r, effect)
}
