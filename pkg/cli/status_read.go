package cli

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/lbhealth/lbhealth/pkg/capo"
	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/tuning"
)

// status is where one cluster stands.
type status struct {
	standing
	Monitor *monitor `json:"monitor"`
	// PredictedDetection is the worst case over the faults that the probe can see; Unseen lists the rest.
	PredictedDetection *float64          `json:"predictedDetectionSeconds"`
	Unseen             []tuning.Fault    `json:"unseenFaults"`
	HealthyMembers     int               `json:"healthyMembers"`
	Members            []member          `json:"members"`
	Origins            map[string]string `json:"origins,omitempty"`
	// Endpoint is nil if it was not asked.
	Endpoint *endpoint   `json:"endpoint"`
	Problems gate.Report `json:"problems"`

	read, toldApart bool
	policy          lb.Policy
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
}

const (
	// A list has time for one wave of requests to each endpoint.
	requestsInList, requestsInDetail = 6, 12
	// askers is how many clusters are dealt with at a time. Silent endpoints must not hold up the readers.
	askers = 8 * readers
)

func (c *statusCommand) read(ctx context.Context) ([]status, error) {
	clusters, err := c.list(ctx)
	reading := make(chan struct{}, readers)
	return each(clusters, askers, func(cluster capo.Cluster) status {
		reading <- struct{}{}
		v := c.look(ctx, cluster)
		<-reading
		return c.examine(ctx, v)
	}), err
}

// examine adds to a reading what the endpoint, the gate and the members have to say.
func (c *statusCommand) examine(ctx context.Context, v view) status {
	s := newStatus(v)
	if !s.read {
		return s
	}
	var answers []lb.Answer
	if c.probeEndpoint && c.detailed() {
		answers = v.sample(ctx, requestsInDetail)
	} else if c.probeEndpoint {
		answers = v.sample(ctx, requestsInList)
	}
	s.Endpoint, s.Problems = newEndpoint(answers), problems(v, answers)
	if c.detailed() && reached(answers) {
		s.addOwnAnswers(askMembers(ctx, v.target.Address(v.Snapshot), v.Snapshot.Pool))
	}
	return s
}

// problems returns the gate's checks that do not pass, but for the monitor's, which the state covers.
func problems(v view, answers []lb.Answer) gate.Report {
	in := gate.Input{Snapshot: v.Snapshot, Cluster: v.cluster.Cluster, Answers: answers}
	if !reached(answers) {
		in.Ignore = []string{gate.EndpointReady}
	}
	found := gate.Report{}
	for _, r := range gate.Evaluate(in) {
		repeated := slices.ContainsFunc(found, func(earlier gate.Result) bool { return earlier.Message == r.Message })
		if (r.Status == gate.Warn || r.Status == gate.Fail) && !repeated {
			found = append(found, r)
		}
	}
	return found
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
		if !own.Served {
			message := fmt.Sprintf("%s (%s) fails %s: %s", m.Machine, m.Address, readyz, own)
			s.Problems = append(s.Problems, gate.Result{Name: "MemberReady", Status: gate.Warn, Message: message})
		}
	}
}

func newStatus(v view) status {
	pool := v.Snapshot.Pool
	s := status{
		standing: newStanding(v.cluster, v.Outcome), Monitor: newMonitor(pool.Monitor), Problems: gate.Report{},
		Members: []member{}, Unseen: []tuning.Fault{}, Origins: v.Policy.Origins, read: v.Snapshot.ID != "", policy: v.Policy,
	}
	for _, m := range pool.Members {
		address := net.JoinHostPort(m.Address, strconv.Itoa(m.Port))
		s.Members = append(s.Members, member{
			id: m.ID, Name: lb.Printable(m.Name), Address: lb.Printable(address), Status: lb.Printable(string(m.Health)),
			Drained: m.Drained(), SetAside: m.SetAside(), Returning: m.Returning(), Machine: lb.Printable(pool.MachineName(m, v.cluster.Cluster)),
		})
		if m.Healthy() && !m.SetAside() && !m.Returning() {
			s.HealthyMembers++
		}
	}
	if pool.Monitor.Working() && v.Policy.Model != "" {
		prediction := tuning.Predict(v.Policy.Model, pool.Monitor.Settings, v.Snapshot.ConnectTimeout)
		if worst := prediction.WorstDetect(); worst != tuning.Never {
			s.PredictedDetection = new(worst.Seconds())
		}
		s.Unseen = slices.DeleteFunc(tuning.Faults(), func(f tuning.Fault) bool { return prediction.Detect[f] != tuning.Never })
	}
	if spec := v.cluster.Spec; spec != nil && spec.Owner != "" && s.Origins != nil {
		s.Origins = maps.Clone(s.Origins)
		s.Origins["timings"] = lb.Printable("the OpenStackCluster, set by " + spec.Owner)
	}
	return s
}
