package plantest

import (
	"slices"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
	"github.com/lbhealth/lbhealth/pkg/verdict"
)

// These edits say what the process has seen and done.

// KeptOut has made the first member, which is ejected, a backup.
var KeptOut = Several(Members(lb.Down), Preflighted(200), Step)

// After lets all that the edits so far describe go on for a while.
func After(d time.Duration) Edit {
	return func(in *World) {
		Observe(in)
		in.Now = in.Now.Add(d)
	}
}

func preflight(edit func(*rule.Preflight)) Edit {
	return func(in *World) {
		edit(&in.preflight)
		in.State.RecordPreflight(lb.Step{Intent: lb.CheckProbe, Monitor: lb.Monitor{Settings: lb.Settings{Probe: Readyz}}}, in.preflight)
	}
}

// Answered has a preflight end with these answers.
func Answered(answers []lb.Answer) Edit {
	return preflight(func(p *rule.Preflight) { *p = rule.Preflight{Answers: answers} })
}

func Preflighted(statuses ...int) Edit {
	var answers []lb.Answer
	for _, status := range statuses {
		answers = append(answers, lb.Answer{Status: status, Problem: "timed out"})
	}
	return Answered(answers)
}

// Reaching has a preflight end in which these servers gave this status.
func Reaching(status int, servers ...string) Edit {
	var answers []lb.Answer
	for _, server := range servers {
		answers = append(answers, lb.Answer{Status: status, Server: server})
	}
	return Answered(answers)
}

// Endpoint has a sample end with these answers, repeated to fill it.
func Endpoint(answers ...lb.Answer) Edit {
	return func(in *World) {
		all := slices.Repeat(answers, rule.LargeSample/len(answers))
		in.State.RecordSample(rule.Sample{At: in.Now, Requests: len(all), Answers: all})
	}
}

func From(server string, status int) lb.Answer { return lb.Answer{Server: server, Status: status} }

var (
	Closed   = lb.Answer{Failure: lb.ConnectionClosed, Peer: VIP}
	TimedOut = lb.NoAnswer.Answer()
)

// Lasting repeats a sample each second, for so many seconds.
func Lasting(seconds int, sample Edit) Edit {
	return Several(sample, Several(slices.Repeat([]Edit{After(time.Second), sample}, seconds)...))
}

// Restarted starts a new process, which knows only that the amphora reports on scouts.
func Restarted(in *World) {
	in.State = &plan.State{}
	in.State.Monitor.ScoutsWork = true
}

var NoQuota = preflight(func(p *rule.Preflight) { p.OverQuota = true })

func Room(members int) Edit { return preflight(func(p *rule.Preflight) { p.MemberRoom = &members }) }

// Observe makes a whole observation, which takes no time.
func Observe(in *World) {
	in.Snapshot.At, in.Snapshot.Began = in.Now, in.Now
	in.State.RecordObservation(in.Now, in.Snapshot, in.Cluster)
}

func Next(in *World) rule.Decision {
	Observe(in)
	return Decide(in)
}

// Step takes the next step, with the effect that it should have.
func Step(in *World) {
	d := Next(in)
	in.State.RecordWrite(in.Now, d, "", nil)
	plan.ApplyStep(&in.Input, d.Step)
}

// StepTaking takes the next step, whose change stays pending for so long.
func StepTaking(d time.Duration) Edit {
	return Several(Step, UnseenFor(d), func(in *World) { in.State.Repair.RecordStillPending(in.Now) }, Observe)
}

// InVain takes the next step n times, with this result and no effect.
func InVain(n int, err error) Edit {
	return func(in *World) {
		for range n {
			in.State.RecordWrite(in.Now, Next(in), "", err)
		}
	}
}

// NewReconcile ends a reconcile, and keeps its sample of the endpoint.
func NewReconcile(in *World) {
	in.State.History.Writes.BeginReconcile()
	in.State.Monitor.BeginReconcile()
}

// TrialRecorded has just recorded a trial.
var TrialRecorded = Several(Preflighted(200, 200, 200), Step)

// FailedTrial puts the probe on trial, has every member fail it, and ends on TCP with the members back.
var FailedTrial = Several(TrialRecorded, Step, Step, AllFail, Step, Step, Step, Step, Members(lb.Online, lb.Online, lb.Online), NewReconcile)

// Seen has the watch report these states of the first members, a minute old. The rest are well.
func Seen(states ...verdict.State) Edit {
	return func(in *World) {
		in.Want.EjectOutliers, in.Supervised, in.Verdicts = true, true, &verdict.Report{SteadyAt: in.Now, Path: "/readyz"}
		for i, m := range in.Snapshot.Pool.Members {
			v := verdict.Member{ID: m.ID, State: verdict.Well, Status: 200, Listens: true, Since: in.Now.Add(-time.Minute)}
			if i < len(states) {
				v.State = states[i]
			}
			switch v.State {
			case verdict.Refusing:
				v.Status = 403
			case verdict.Failing:
				v.Status = 500
			case verdict.Gone:
				v.Status, v.LostAt = 0, v.Since
			case verdict.Unseen:
				v.Status = 0
			}
			in.Verdicts.Members = append(in.Verdicts.Members, v)
		}
	}
}

var Outlier = Several(Seen(verdict.Failing), func(in *World) { in.Verdicts.Outlier = "a" })

// KeptAside has this process set the first member aside.
var KeptAside = Several(Outlier, Step, NewReconcile)

func OneShot(in *World) { in.State, in.Verdicts, in.Supervised = &plan.State{}, nil, false }

// UnseenFor lets time pass in which Octavia cannot be read.
func UnseenFor(d time.Duration) Edit { return func(in *World) { in.Now = in.Now.Add(d) } }

var (
	TrialTiming = lb.Timing{Delay: 5, Timeout: 4, MaxRetriesDown: 10, MaxRetries: 2}
	TLSHello    = lb.Probe{Type: "TLS-HELLO"}

	// ProbePlaced has created the trial's monitor, and ScoutsSent has sent a scout for each member too.
	ProbePlaced = Several(TrialRecorded, Step, Step, Members(lb.Online, lb.Online, lb.Online))
	ScoutsSent  = Several(ProbePlaced, Step, Observe)
	ScoutsPass  = Scouts(lb.Draining, lb.Draining, lb.Draining)
	ScoutsFail  = Scouts(lb.Down, lb.Down, lb.Down)
)

func Untested(in *World) { in.State.Monitor.ScoutsWork = false }

// OneScoutSent has sent the one scout that tests the amphora.
var OneScoutSent = Several(Untested, Preflighted(200), Step, Observe)

var (
	AllUnready = Seen(verdict.Failing, verdict.Failing, verdict.Failing)
	Widened    = Several(AllUnready, Step, NewReconcile, Observe)
)

// VerdictOf changes what the watch says of one member.
func VerdictOf(i int, change func(*verdict.Member)) Edit {
	return func(in *World) { change(&in.Verdicts.Members[i]) }
}
