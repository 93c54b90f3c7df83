package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lbhealth/lbhealth/pkg/gate"
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

func TestUnseenReadinessIsNotReady(t *testing.T) {
	expecting := func(codes string) func(*Reading) {
		return func(r *Reading) {
			r.Snapshot.Pool.Monitor.Probe = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: codes}
		}
	}
	seen := func(states ...verdict.State) func(*Reading) {
		return func(r *Reading) {
			r.Verdicts = &verdict.Report{}
			for i, state := range states {
				r.Verdicts.Members = append(r.Verdicts.Members, verdict.Member{ID: r.Snapshot.Pool.Members[i].ID, State: state})
			}
		}
	}
	const well, failing, refusing = verdict.Well, verdict.Failing, verdict.Refusing
	https, widened, hardened := expecting(lb.DefaultCodes), expecting(lb.WideCodes), func(r *Reading) { r.Hardened = true }
	for name, tc := range map[string]struct {
		Reading
		// want has the READY column, Ready, MembersReady, readinessUnseen and unseenFaults.
		want string
	}{
		"open":                    {tuned(https), "3/3 True True false []"},
		"hardened":                {tuned(https, hardened), "0/3 (3 unseen) True Unknown true [unready etcd_lost]"},
		"seen only by the watch":  {tuned(https, seen(well, well, refusing)), "2/3 (1 unseen) True Unknown true []"},
		"hardened, one silent":    {tuned(https, hardened, seen(refusing, refusing, failing)), "0/3 (2 unseen) True False true [unready etcd_lost]"},
		"hardened, two silent":    {tuned(https, hardened, seen(refusing, failing, failing)), "0/3 (1 unseen) False False true [unready etcd_lost]"},
		"widened":                 {tuned(widened), "0/3 (3 unseen) Unknown Unknown true [unready etcd_lost]"},
		"widened, all failing":    {tuned(widened, seen(failing, failing, failing)), "0/3 False False true [unready etcd_lost]"},
		"widened, all well again": {tuned(widened, seen(well, well, well)), "3/3 True True true [unready etcd_lost]"},
	} {
		s := Describe(tc.Reading)
		if got := fmt.Sprint(s.ReadyMembers, " ", s.ready().Status, " ", s.membersReady().Status, " ", s.ReadinessUnseen, s.UnseenFaults); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestTheCommandLineCountsAsKubectlDoes(t *testing.T) {
	s := Describe(tuned(withoutEtcd("a", "b", "c"))).WithAnswers(map[string]gate.OwnAnswer{"a": {Readiness: gate.Ready}})
	quorum := s.Report(nil)[slices.Index(gate.Names(), gate.MemberQuorum)]
	if s.ReadyMembers != "0/3" || s.HealthyMembers() != 0 || quorum.Status != gate.Fail || !strings.Contains(quorum.Message, "is not ready (etcd)") {
		t.Errorf("kubectl has %s, status %d, and check %+v", s.ReadyMembers, s.HealthyMembers(), quorum)
	}
}
