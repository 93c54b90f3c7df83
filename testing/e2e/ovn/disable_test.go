//go:build e2e

package ovn_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/testing/binary"
	"github.com/lbhealth/lbhealth/testing/cloudapi"
	"github.com/lbhealth/lbhealth/testing/kube"
	"github.com/lbhealth/lbhealth/testing/lab"
	"github.com/lbhealth/lbhealth/testing/member"
)

// controller is `lbhealth run` with ejectOutliers.
type controller struct {
	*binary.Process
	t       *testing.T
	metrics string
}

// runController waits until every server is watched.
func (s *site) runController() *controller {
	s.t.Helper()
	config := filepath.Join(s.t.TempDir(), "config.yaml")
	must(s.t, os.WriteFile(config, []byte("defaults: {ejectOutliers: true}"), 0o600))
	metrics, err := kube.FreeAddress("127.0.0.1")
	must(s.t, err)
	run := s.command("run", "--config", config, "--log-format=text", "--metrics-bind-address", metrics, "--health-probe-bind-address", "0")
	c := &controller{run.MustStart(s.t), s.t, metrics}
	c.await(1, "lbhealth_cluster_state", `state="Tuned"`)
	c.await(3, "lbhealth_watched_members")
	return c
}

func (c *controller) await(want float64, name string, labels ...string) {
	c.t.Helper()
	must(c.t, cloudapi.Poll(c.t.Context(), name+strings.Join(labels, ","), func() (bool, error) {
		scraped, _ := binary.Scrape(c.t.Context(), c.metrics) // it may still be starting
		return scraped.Sum(name, labels...) == want, nil
	}))
}

func (c *controller) awaitLog(text string) {
	c.t.Helper()
	must(c.t, cloudapi.Poll(c.t.Context(), "the log to say "+text, func() (bool, error) { return strings.Contains(c.Logs(), text), nil }))
}

// awaitAsFound waits until nothing of lbhealth's is on any member.
func (s *site) awaitAsFound() {
	s.t.Helper()
	must(s.t, cloudapi.Poll(s.t.Context(), "the members' tags to go", func() (bool, error) {
		members, err := s.lab.API.Members(s.t.Context(), s.PoolID)
		return !slices.ContainsFunc(members, func(m cloudapi.Member) bool { return len(m.Tags) > 0 }), err
	}))
}

func (s *site) disableByHand(i int) {
	s.t.Helper()
	body := cloudapi.Object{"member": cloudapi.Object{"admin_state_up": false}}
	must(s.t, s.lab.API.Change(s.t.Context(), s.ID, http.MethodPut, "pools/"+s.PoolID+"/members/"+s.MemberIDs[i], body, nil))
}

func (s *site) updateListener() {
	s.t.Helper()
	listeners, err := s.lab.API.Listeners(s.t.Context(), s.ID)
	must(s.t, err)
	body := cloudapi.Object{"listener": cloudapi.Object{"admin_state_up": true}}
	must(s.t, s.lab.API.Change(s.t.Context(), s.ID, http.MethodPut, "listeners/"+listeners[0].ID, body, nil))
}

// sickenFirst returns once the first server, which still listens, gets no more requests.
func (s *site) sickenFirst() {
	s.t.Helper()
	s.set(0, member.NotReady)
	s.under(s.untilServing)
}

// awaitAgent waits until the provider's agent has reacted to the first member's disable. Before that, nothing brings the member back.
func (s *site) awaitAgent() {
	s.t.Helper()
	must(s.t, cloudapi.Poll(s.t.Context(), "the provider's agent", func() (bool, error) {
		return s.OVNRecordsError(s.t.Context(), s.MemberIDs[0])
	}))
}

func needsNewProvider(t *testing.T) {
	if lab.MustOpen(t).HasOldOVNProvider() {
		t.Skip("this provider cannot disable a member; run `make test-debian13`")
	}
}

func TestADisabledOutlierGetsTrafficAgain(t *testing.T) {
	needsNewProvider(t)
	t.Parallel()
	for name, then := range map[string]func(*site, *controller){
		"it is repaired":  func(s *site, _ *controller) { s.set(0, member.Ready) },
		"the others stop": func(s *site, _ *controller) { s.set(1, member.Stopped); s.set(2, member.Stopped) },
		"SIGTERM":         func(s *site, c *controller) { s.awaitAgent(); c.Stop() },
		"a kill, and restore": func(s *site, c *controller) {
			c.Kill()
			s.awaitAgent()
			s.command("restore").MustRun(s.t, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, lab.Spec{})
			c := s.runController()
			s.sickenFirst()
			then(s, c)
			s.awaitRequestAt(0)
			if name != "SIGTERM" { // the next process removes the tag
				s.awaitAsFound()
			}
		})
	}
}

// It runs alone, as the agent is the whole lab's.
func TestAMemberReturnsOnceABusyAgentCatchesUp(t *testing.T) {
	needsNewProvider(t)
	s := makeSite(t, lab.Spec{})
	c := s.runController()
	resume, err := s.lab.StallOVNAgent(t.Context())
	must(t, err)
	defer func() { must(t, resume()) }()
	s.sickenFirst()
	s.set(0, member.Ready)
	c.await(1, "lbhealth_cluster_state", `reason="MemberStuckOut"`)

	must(t, resume())
	s.awaitRequestAt(0)
	s.awaitAsFound()
	c.await(1, "lbhealth_cluster_state", `state="Tuned"`)
}

func TestAMemberThatCameBackIsTakenOutAgain(t *testing.T) {
	needsNewProvider(t)
	s := newSite(t, lab.Spec{})
	c := s.runController()
	s.sickenFirst()
	s.awaitAgent()
	s.updateListener()
	s.awaitRequestAt(0)
	c.awaitLog("back into rotation by itself")
	s.under(s.untilServing)
	s.set(0, member.Ready)
	s.awaitRequestAt(0)
	s.awaitAsFound()
}

func TestTheRemedyForAMemberThatStaysOut(t *testing.T) {
	needsNewProvider(t)
	s := newSite(t, lab.Spec{})
	c := s.runController()
	s.sickenFirst()
	s.awaitAgent()
	s.disableByHand(0)
	s.set(0, member.Ready)
	c.await(1, "lbhealth_cluster_state", `reason="MemberStuckOut"`)

	must(t, s.RemoveMember(t.Context(), s.MemberIDs[0]))
	_, err := s.AddMember(t.Context(), "m0", s.servers[0].Address)
	must(t, err)
	s.awaitRequestAt(0)
	c.await(1, "lbhealth_cluster_state", `state="Tuned"`)
}

// The old provider refuses to update a member that is made as CAPO's are, and ignores a disable of any other.
func TestAProviderThatCannotDisable(t *testing.T) {
	if !lab.MustOpen(t).HasOldOVNProvider() {
		t.Skip("this provider can disable a member")
	}
	t.Parallel()
	for name, spec := range map[string]lab.Spec{"it refuses": {}, "it ignores us": {MemberSubnet: true}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, spec)
			c := s.runController()
			s.set(0, member.NotReady)
			c.awaitLog("from 3.1.1 on")
			c.await(1, "lbhealth_members_set_aside_total", `result="failed"`)
			s.awaitAsFound()
		})
	}
}

// The old provider ignores the disable, and the new one undoes it at the update of the listener.
func TestTrafficToADisabledMemberFailsTheGate(t *testing.T) {
	s := newSite(t, lab.Spec{MemberSubnet: true})
	s.disableByHand(0)
	if !s.lab.HasOldOVNProvider() {
		s.awaitAgent()
	}
	s.updateListener()
	s.awaitRequestAt(0)
	result := s.command("check", "--ignore=MonitorInSync").MustRun(t, 2)
	if !strings.Contains(result.Stdout, "although it is disabled") {
		t.Errorf("the gate does not name the stray traffic: %s", result)
	}
}
