package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

var (
	noon    = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)
	tcp     = lb.Probe{Type: lb.TCP}
	readyz  = lb.Probe{Type: lb.HTTPS, Path: "/readyz", ExpectedCodes: lb.DefaultCodes}
	healthz = lb.Probe{Type: lb.HTTPS, Path: "/healthz", ExpectedCodes: lb.DefaultCodes}
	wanted  = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 2, MaxRetries: 2}
	capo    = lb.CAPODefault().Timing
	twitchy = lb.Timing{Delay: 1, Timeout: 1, MaxRetriesDown: 1, MaxRetries: 1}
)

const vip = "192.0.2.1"

// An edit is one way in which a case differs from the usual input.
type edit func(*Input)

// input returns three healthy members behind a TCP monitor that lacks only the wanted probe.
func input(edits ...edit) Input {
	pool := lb.Pool{
		ID: "pool", Name: "api", Algorithm: "ROUND_ROBIN", Provisioning: lb.Active, Tags: []string{"theirs"},
		Monitor: &lb.Monitor{ID: "m1", Name: "check", Settings: lb.Settings{Probe: tcp, Timing: wanted}, Provisioning: lb.Active},
	}
	in := Input{
		Now: noon, Want: Want{Model: lb.Amphora, Settings: lb.Settings{Probe: readyz, Timing: wanted}},
		Options: Options{Heartbeat: 10 * time.Second, RequalifyAfter: 10 * time.Minute},
	}
	for _, id := range []string{"a", "b", "c"} {
		pool.Members = append(pool.Members, lb.Member{ID: id, Name: "api-" + id, Provisioning: lb.Active, Health: lb.Online})
		in.Cluster.Machines = append(in.Cluster.Machines, lb.Machine{Name: "machine-" + id, InfraName: id})
	}
	in.Snapshot = lb.Snapshot{LoadBalancer: lb.LoadBalancer{ID: "lb", VIP: vip, Provisioning: lb.Active}, APIMinor: 26, Pool: pool}
	in.Progress.canary.passed = true
	for _, e := range edits {
		e(&in)
	}
	observe(&in)
	return in
}

func several(edits ...edit) edit {
	return func(in *Input) {
		for _, e := range edits {
			e(in)
		}
	}
}

// What Octavia shows.

func probe(p lb.Probe) edit   { return func(in *Input) { in.Snapshot.Pool.Monitor.Probe = p } }
func timing(t lb.Timing) edit { return func(in *Input) { in.Snapshot.Pool.Monitor.Timing = t } }
func api(minor int) edit      { return func(in *Input) { in.Snapshot.APIMinor = minor } }
func noMonitor(in *Input)     { in.Snapshot.Pool.Monitor = nil }
func monitorOff(in *Input)    { in.Snapshot.Pool.Monitor.Disabled = true }
func monitorError(in *Input)  { in.Snapshot.Pool.Monitor.Provisioning = lb.Failed }
func poolError(in *Input)     { in.Snapshot.Pool.Provisioning = lb.Failed }
func balancerError(in *Input) { in.Snapshot.Provisioning = lb.Failed }
func pending(in *Input)       { in.Snapshot.Provisioning = "PENDING_UPDATE" }
func memberPending(in *Input) { in.Snapshot.Pool.Members[2].Provisioning = "PENDING_CREATE" }
func memberError(in *Input)   { in.Snapshot.Pool.Members[0].Provisioning = lb.Failed }
func laterTag(in *Input) {
	in.Snapshot.Pool.Tags = append(in.Snapshot.Pool.Tags, "lbhealth/v2/state?x=1")
}
func ovn(in *Input) { in.Want.Model, in.Want.Settings.Probe = lb.OVN, tcp }

// members sets the health of the first members.
func members(health ...lb.Health) edit {
	return func(in *Input) {
		for i, h := range health {
			in.Snapshot.Pool.Members[i].Health = h
		}
	}
}

var allFail = members(lb.Down, lb.Down, lb.Down)

func drained(disabled bool) edit {
	return func(in *Input) {
		m := &in.Snapshot.Pool.Members[0]
		m.Tags, m.Disabled, m.Backup = []string{lb.DrainedTag}, disabled, !disabled
	}
}

// What the tags hold.

func stored(change func(*memory)) edit {
	return func(in *Input) {
		m := recall(in.Snapshot.Pool.Tags)
		change(&m)
		in.Snapshot.Pool.Tags = m.tags()
	}
}

func was(o original) edit { return stored(func(m *memory) { m.original = &o }) }

func carried(tags ...string) edit {
	return stored(func(m *memory) { m.identity = &identity{name: "check", from: "m0", tags: tags} })
}

func trialOf(spare int) edit {
	return several(recorded, carried(), stored(func(m *memory) { m.trial = &trial{probe: readyz, serving: []string{"a", "b", "c"}, spare: spare} }))
}

func atNoon(requalifyAfter time.Duration) Input {
	return Input{Now: noon, Options: Options{RequalifyAfter: requalifyAfter}}
}

func rejected(reason lb.Reason, monitor string, times int) edit {
	return stored(func(m *memory) {
		for range times {
			*m = m.reject(atNoon(10*time.Minute), readyz, reason, monitor)
		}
	})
}

func applied(timings ...lb.Timing) edit { return stored(func(m *memory) { m.applied = timings }) }

// passed records that these members have passed /readyz.
func passed(ids ...string) edit {
	return stored(func(m *memory) { m.passes = &passes{probe: readyz, members: ids} })
}

var (
	recorded = was(original{settings: lb.CAPODefault()})
	tuned    = several(recorded, carried(), probe(readyz), passed("a", "b", "c"))
	trying   = several(trialOf(0), probe(readyz))
)

// What Kubernetes and the operator say.

func spec(s lb.Spec) edit        { return func(in *Input) { in.Cluster.Spec = &s } }
func turn(t Turn) edit           { return func(in *Input) { in.Turn = t } }
func machineDeleting(i int) edit { return func(in *Input) { in.Cluster.Machines[i].Deleting = true } }
func firstIsReady(in *Input)     { in.Cluster.Machines[0].Ready = true }
func allReady(in *Input) {
	for i := range in.Cluster.Machines {
		in.Cluster.Machines[i].Ready = true
	}
}
func isPaused(in *Input)           { in.Cluster.Paused = true }
func isDeleting(in *Input)         { in.Cluster.Deleting = true }
func isProvisioning(in *Input)     { in.Cluster.Provisioning = true }
func isRolling(in *Input)          { in.Cluster.Rolling = true }
func isHardened(in *Input)         { in.Cluster.AnonymousOff = true }
func only200(in *Input)            { in.Want.Settings.ExpectedCodes = "200" }
func leaving(in *Input)            { in.Leaving = true }
func insist(in *Input)             { in.Want.Insist = true }
func retry(in *Input)              { in.Options.Retry = true }
func wantTCP(in *Input)            { in.Want.Settings.Probe = tcp }
func wantLeastConnected(in *Input) { in.Want.Algorithm = "LEAST_CONNECTIONS" }
func wantDrain(in *Input)          { in.Want.Drain = true }
func safetyOnly(in *Input)         { in.SafetyOnly = true }
func isSuspended(in *Input)        { in.Suspended = true }
func guardOnly(in *Input)          { in.Want.GuardOnly = true }
func restoring(in *Input)          { in.Want = Want{Restore: true, Model: in.Want.Model} }

// What this process has been through.

// after lets all that the edits so far describe go on for a while.
func after(d time.Duration) edit {
	return func(in *Input) {
		observe(in)
		in.Now = in.Now.Add(d)
	}
}

func answered(answers []lb.Answer) edit {
	return func(in *Input) {
		step := lb.Step{Action: lb.Preflight, Monitor: lb.Monitor{Settings: lb.Settings{Probe: readyz}}}
		in.Progress.Probed(Decision{Step: step}, Preflight{Answers: answers})
	}
}

func preflighted(statuses ...int) edit {
	var answers []lb.Answer
	for _, status := range statuses {
		answers = append(answers, lb.Answer{Status: status, Problem: "timed out"})
	}
	return answered(answers)
}

// reaching has a preflight end in which these servers gave this status.
func reaching(status int, servers ...string) edit {
	var answers []lb.Answer
	for _, server := range servers {
		answers = append(answers, lb.Answer{Status: status, Server: server})
	}
	return answered(answers)
}

// endpoint has a sample end with these answers, repeated to fill it.
func endpoint(answers ...lb.Answer) edit {
	return func(in *Input) {
		all := slices.Repeat(answers, largeSample/len(answers))
		in.Progress.Answered(in.Now, Question{Requests: len(all)}, all)
	}
}

func from(server string, status int) lb.Answer { return lb.Answer{Server: server, Status: status} }

var (
	closed   = lb.Answer{Failure: lb.ConnectionClosed, Peer: vip}
	timedOut = lb.NoAnswer.Answer()
)

// lasting repeats a sample each second, for so many seconds.
func lasting(seconds int, sample edit) edit {
	return several(sample, several(slices.Repeat([]edit{after(time.Second), sample}, seconds)...))
}

func restarted(in *Input) { in.Progress = Progress{canary: canary{passed: true}} }

func noQuota(in *Input) { in.Progress.pass.preflight.OverQuota = true }

func room(members int) edit {
	return func(in *Input) { in.Progress.pass.preflight.MemberRoom = &members }
}

func sticky(in *Input) { in.Snapshot.Pool.Persistent = true }

// observe makes a whole observation, which takes no time.
func observe(in *Input) {
	in.Snapshot.At, in.Snapshot.Began = in.Now, in.Now
	in.Progress.Saw(in.Now, in.Snapshot, in.Cluster)
}

func next(in *Input) Decision {
	observe(in)
	return Decide(*in)
}

// step takes the next step, with the effect that it should have.
func step(in *Input) {
	d := next(in)
	in.Progress.Took(in.Now, d, nil)
	project(in, d.Step)
}

// vainly takes the next step n times, with this result and no effect.
func vainly(n int, err error) edit {
	return func(in *Input) {
		for range n {
			in.Progress.Took(in.Now, next(in), err)
		}
	}
}

func newPass(in *Input) { in.Progress.pass = pass{} }

// armed has just recorded a trial.
var armed = several(preflighted(200, 200, 200), step)

// brief writes a decision as the tables do.
func brief(d Decision) string {
	text := fmt.Sprint([]string{"settled", "act", "wait", "declined", "blocked"}[d.Verdict], " ", d.Reason)
	switch s := d.Step; s.Action {
	case "":
	case lb.CreateMonitor, lb.UpdateMonitor:
		text += fmt.Sprintf(": %s %s %s", s.Action, s.Monitor.Name, &s.Monitor)
		if len(s.Monitor.Tags) > 0 {
			text += fmt.Sprint(" ", s.Monitor.Tags)
		}
	case lb.UpdatePool:
		text += fmt.Sprint(": ", s.Action)
		if s.Algorithm != "" {
			text += " " + s.Algorithm
		}
		if s.Tags != nil {
			var names []string
			for name := range recall(s.Tags).records() {
				names = append(names, name)
			}
			slices.Sort(names)
			text += fmt.Sprint(" ", names)
		}
	case lb.UpdateMember:
		text += fmt.Sprintf(": %s %s backup=%t disabled=%t %v", s.Action, s.Member.ID, s.Member.Backup, s.Member.Disabled, s.Member.Tags)
	default:
		text += fmt.Sprint(": ", s.Action)
	}
	if d.Urgent {
		text += " !"
	}
	return text
}

func retryAsked(digest string) edit { return func(in *Input) { in.Cluster.Retry = digest } }

// failedTrial puts the probe on trial, has every member fail it, and ends on TCP with the members back.
var failedTrial = several(armed, step, step, allFail, step, step, step, step, members(lb.Online, lb.Online, lb.Online), newPass)
