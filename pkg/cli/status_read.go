package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/health"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/recovery"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// status is where one cluster stands.
type status struct {
	standing
	API     health.API `json:"api"`
	Source  source     `json:"source"`
	Monitor *monitor   `json:"monitor"`
	// LastRead is set if the monitor and the members' statuses are only the last that could be had.
	LastRead time.Time `json:"lastRead,omitzero"`
	// PredictedDetection is the worst case over the faults that the probe can see; Unseen lists the rest.
	PredictedDetection *float64          `json:"predictedDetectionSeconds"`
	Unseen             []tuning.Fault    `json:"unseenFaults"`
	ReadinessUnseen    bool              `json:"readinessUnseen"`
	HealthyMembers     int               `json:"healthyMembers"`
	Members            []member          `json:"members"`
	Recoveries         []health.Recovery `json:"recoveries,omitempty"`
	Origins            map[string]string `json:"origins,omitempty"`
	// Endpoint is nil if it was not asked.
	Endpoint *endpoint   `json:"endpoint"`
	Problems gate.Report `json:"problems"`

	read, toldApart    bool
	address, whyUnseen string
	settings           []health.Setting
}

type member struct {
	Name      string     `json:"name"`
	Address   string     `json:"address"`
	Status    string     `json:"status"`
	Drained   bool       `json:"drained"`
	SetAside  bool       `json:"setAside"`
	Returning bool       `json:"returning"`
	Machine   string     `json:"machine"`
	Answer    *ownAnswer `json:"answer,omitempty"`

	id string
	// told is set once a problem says that it fails.
	told bool
}

const (
	// A list has time for one wave of requests to each endpoint.
	requestsInList, requestsInDetail = 6, 12
	// askers is how many clusters are dealt with at a time. Silent endpoints must not hold up the readers.
	askers = 8 * readers
	// memberReady names the problem of a server that fails by its own answers.
	memberReady = "MemberReady"
)

func (c *statusCommand) readAll(ctx context.Context) ([]status, error) {
	subjects, err := c.list(ctx)
	slots := make(chan struct{}, readers)
	return each(subjects, askers, func(s subject) status {
		slots <- struct{}{}
		r := c.read(ctx, s)
		<-slots
		return c.examine(ctx, r)
	}), err
}

// examine adds to a reading what the endpoint, the gate and the members have to say.
func (c *statusCommand) examine(ctx context.Context, r reading) status {
	var answers []lb.Answer
	object := r.Status
	if c.probeEndpoint && c.detailed() {
		answers = r.sample(ctx, requestsInDetail)
	} else if c.probeEndpoint {
		answers = r.sample(ctx, requestsInList)
	}
	var byMember map[string]lb.Answer
	if c.detailed() && reached(answers) {
		byMember = askMembers(ctx, r.LoadBalancer.Endpoint, r.LivePool())
		own := map[string]gate.OwnAnswer{}
		for id, answer := range byMember {
			own[id] = gate.SumUp(answer)
		}
		r.Status = r.WithAnswers(own)
	}
	r.Status = r.WithRequests(answers)
	s := newStatus(r)
	s.Endpoint, s.Problems = newEndpoint(answers, r.LivePool()), problems(r, answers)
	s.ReadinessUnseen, s.whyUnseen = r.ReadinessUnseen || slices.ContainsFunc(answers, lb.Answer.Refused), r.WhyUnseen()
	s.addControllersFindings(object)
	s.addOwnAnswers(byMember)
	return s
}

// problems returns the gate's checks that do not pass, but for the monitor's, which the state covers.
func problems(r reading, answers []lb.Answer) gate.Report {
	ignore := []string{gate.MonitorInSync}
	// Refusals alone are no problem: they are how a hardened cluster stays for good.
	allServed := !slices.ContainsFunc(answers, func(a lb.Answer) bool { return !a.Served() })
	if !reached(answers) || allServed && !r.LivePool().HidesMembers() {
		ignore = append(ignore, gate.EndpointReady)
	}
	found := gate.Report{}
	for _, result := range r.report(answers).Under(ignore, false) {
		repeated := slices.ContainsFunc(found, func(earlier gate.Result) bool { return earlier.Message == result.Message })
		if (result.Status == gate.Warn || result.Status == gate.Fail) && !repeated {
			found = append(found, result)
		}
	}
	return found
}

// addControllersFindings adds what the controller's own requests show, which are far more than ours.
func (s *status) addControllersFindings(object health.Status) {
	for i, m := range object.Members {
		if m.Problem != "" && !m.Drained {
			s.warn(memberReady, "%s (%s) has failed since %s: %s", m.Machine, s.Members[i].Address, m.Since.UTC().Format(time.RFC3339), m.Problem)
			s.Members[i].told = true
		}
	}
	if object.EndpointFailing && !s.endpointIs(recovery.Failing) {
		s.warn(gate.EndpointReady, "the controller's requests through the load balancer fail, or did so moments ago")
	}
}

func (s *status) addOwnAnswers(byMember map[string]lb.Answer) {
	s.toldApart = byMember != nil
	for i, m := range s.Members {
		answer, found := byMember[m.id]
		if !found {
			continue
		}
		own := newOwnAnswer(answer)
		s.Members[i].Answer = own
		if !own.Served && !m.told {
			s.warn(memberReady, "%s (%s) fails %s: %s", m.Machine, m.Address, readyz, own)
		}
	}
}

func (s *status) warn(check, format string, args ...any) {
	s.Problems = append(s.Problems, gate.Result{Name: check, Status: gate.Warn, Message: fmt.Sprintf(format, args...)})
}

func newStatus(r reading) status {
	s := status{
		standing: newStanding(r.cluster, r.Status), API: r.API, LastRead: r.LastRead.Time, Source: r.source, Monitor: newMonitor(r.LivePool().Monitor),
		PredictedDetection: r.PredictedDetection, Unseen: append([]tuning.Fault{}, r.UnseenFaults...),
		HealthyMembers: r.HealthyMembers(), Members: []member{}, Recoveries: r.Recoveries, Origins: map[string]string{},
		read: r.Pool != nil, address: r.LoadBalancer.Endpoint, settings: r.Settings,
	}
	s.failed = r.failed()
	for _, m := range r.Members {
		s.Members = append(s.Members, member{
			id: m.ID, Name: m.Name, Address: net.JoinHostPort(m.Address, strconv.Itoa(m.Port)), Status: string(m.Status),
			Drained: m.Drained, SetAside: m.SetAside, Returning: m.Returning, Machine: m.Machine,
		})
	}
	for _, setting := range r.Settings {
		if setting.From != "" {
			s.Origins[setting.Name] = setting.From
		}
	}
	return s
}

// A severity says how much a cluster needs looking at.
type severity int

const (
	fine severity = iota
	// troubled is for what deserves a look, and grave for what keeps some clients out or needs somebody to act.
	troubled
	grave
	down
)

func (s status) severity() severity {
	alone := s.Reason == lb.TooFewMembers && len(s.Members) == 1
	switch {
	case s.API.State == gate.Down:
		return down
	case s.State == lb.Blocked, s.State == lb.Unknown, s.endpointIs(recovery.Failing), s.Monitor != nil && 2*s.HealthyMembers <= len(s.Members):
		return grave
	case len(s.Problems) > 0, s.API.State.Troubled(), s.State == lb.Progressing, s.State == lb.Fallback && !alone:
		return troubled
	}
	return fine
}
