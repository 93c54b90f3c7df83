package twin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/testing/simcloud"
)

// history is the record of one scenario, and all that the judge sees.
type history struct {
	scenario
	began time.Time
	// moments are a tick apart.
	moments []moment
	// writes are all that lbhealth tried, granted or not.
	writes []write
	events []event
	// counters are summed over all processes.
	counters map[string]int
	// whileDenied holds, for each request of a process that knew its identity to be denied, how long it had known.
	whileDenied []time.Duration
	// leftAt is when each Machine's member left the pool.
	leftAt map[string]time.Time
	// upsets counts what happened that may call for work.
	upsets int

	// end is our pool at the end, and restless is set if lbhealth was still writing then.
	end          *simcloud.Pool
	stayingAtEnd []string
	restless     bool

	timeline []string
}

// action is what a write asks for.
type action string

const (
	createTCP    action = "create a TCP monitor"
	createHTTPS  action = "create an HTTPS monitor"
	deleteTCP    action = "delete the TCP monitor"
	deleteHTTPS  action = "delete the HTTPS monitor"
	disableProbe action = "disable the monitor"
	tuneMonitor  action = "update the monitor"
	widen        action = "widen the codes"
	keepOut      action = "keep an ejected member out"
	release      action = "release a member after a swap"
	updatePool   action = "update the pool"
	drain        action = "drain a member"
	undrain      action = "undo a drain"
	setAside     action = "set a member aside"
	putBack      action = "put a member back"
	addScouts    action = "add scouts"
	removeScout  action = "remove a scout"
	repairMember action = "repair a member"
	writeSpec    action = "write the spec"

	// On OVN a return takes these too. enableAgain is for a member that Octavia shows as enabled.
	enableAgain    action = "enable a member again"
	updateListener action = "update the listener"
	endReturn      action = "end a member's return"
)

type write struct {
	// moment is how things stood just before.
	moment
	by     *process
	action action
	// machine is set for a write to a member.
	machine string
	// changed is set if the write took effect, whatever lbhealth was told.
	changed bool
	fault   fault
	// interrupts is set if the write gives up a trial that has no verdict.
	interrupts bool
}

// disables reports whether the write takes a member out on OVN.
func (w write) disables() bool { return w.by.ovn != nil && (w.action == drain || w.action == setAside) }

type event struct {
	at      time.Time
	warning bool
	reason  lb.Reason
	message string
}

// recordWrite is called with w.mu held.
func (p *process) recordWrite(r simcloud.Request, f fault, before moment) {
	pool := p.ours.State().Pool()
	w := write{moment: before, by: p, action: actionOf(r, pool), changed: r.Changed, fault: f}
	w.interrupts = w.action == disableProbe && strings.Contains(r.Body, string(lb.SwapInterrupted))
	for _, m := range realMembers(pool) {
		if strings.HasSuffix(r.Path, m.ID) {
			w.machine = machineOf(m)
		}
	}
	if w.action != setAside && before.scoutsInError && before.inError.has(w.machine) {
		w.action = repairMember
	}
	if w.action == undrain && p.ovn != nil && !before.switchedOff.has(w.machine) {
		w.action = endReturn
		if strings.Contains(r.Body, lb.ReturningTag) {
			w.action = enableAgain
		}
	}
	if w.action == undrain && before.aside.has(w.machine) {
		w.action = putBack
	}
	if w.action == undrain && before.keptOut.has(w.machine) {
		w.action = release
	}
	p.writes = append(p.writes, w)
	p.lastChangeIsOurs = p.lastChangeIsOurs || r.Changed
	text := strings.ToUpper(string(w.action)) + ": " + describeRequest(r)
	if f != noFault {
		p.upsets++
		text += " [" + string(f) + "]"
	}
	p.note(p.name, text)
}

func actionOf(r simcloud.Request, pool *simcloud.Pool) action {
	var body struct {
		HealthMonitor, Member struct {
			Type    lb.ProbeType
			Enabled *bool `json:"admin_state_up"`
			Backup  bool
			Tags    []string
		}
	}
	_ = json.Unmarshal([]byte(r.Body), &body) // a delete has no body
	isFalse := func(b *bool) bool { return b != nil && !*b }
	switch {
	case r.Route == "PUT pools/ID":
		return updatePool
	case r.Route == "PUT listeners/ID":
		return updateListener
	case r.Route == "PUT pools/ID/members":
		return addScouts
	case r.Route == "DELETE pools/ID/members/ID":
		return removeScout
	case r.Route == "PUT pools/ID/members/ID" && slices.Contains(body.Member.Tags, lb.SetAsideTag):
		return setAside
	case r.Route == "PUT pools/ID/members/ID" && slices.Contains(body.Member.Tags, lb.KeptOutTag):
		return keepOut
	case r.Route == "PUT pools/ID/members/ID" && (body.Member.Backup || isFalse(body.Member.Enabled) || slices.Contains(body.Member.Tags, lb.DrainedTag)):
		return drain
	case r.Route == "PUT pools/ID/members/ID":
		return undrain
	case r.Method == http.MethodPost && body.HealthMonitor.Type == lb.TCP:
		return createTCP
	case r.Method == http.MethodPost:
		return createHTTPS
	case r.Method == http.MethodDelete && pool.Monitor != nil && pool.Monitor.Type == lb.TCP:
		return deleteTCP
	case r.Method == http.MethodDelete:
		return deleteHTTPS
	case isFalse(body.HealthMonitor.Enabled):
		return disableProbe
	case strings.Contains(r.Body, "lbhealth/v1/widened"):
		return widen
	}
	return tuneMonitor
}

func describeRequest(r simcloud.Request) string {
	return fmt.Sprintf("%s -> %d %s", r.Route, r.Status, strings.ReplaceAll(strings.TrimSpace(r.Body), `\u0026`, "&"))
}

// note adds a line to the timeline.
func (h *history) note(who, what string) {
	h.timeline = append(h.timeline, fmt.Sprintf("%9s %-11s %s", h.clock(time.Now()), who, what))
}

// upset notes something that may call for work.
func (h *history) upset(what string) {
	h.upsets++
	h.note("world", what)
}

// clock writes a time as the timeline does.
func (h *history) clock(t time.Time) string { return fmt.Sprintf("%.2fs", t.Sub(h.began).Seconds()) }

func (h *history) String() string { return h.scenario.String() + "\n" + strings.Join(h.timeline, "\n") }

// changes returns the writes that took effect.
func (h *history) changes() []write {
	return slices.DeleteFunc(slices.Clone(h.writes), func(w write) bool { return !w.changed })
}

// between returns the moments from one time to another.
func (h *history) between(from, to time.Time) []moment {
	index := func(t time.Time) int {
		i, _ := slices.BinarySearchFunc(h.moments, t, func(m moment, t time.Time) int { return m.at.Compare(t) })
		return i
	}
	return h.moments[index(from):max(index(from), index(to))]
}

// lately reports whether something was so at a write, or in the minute before. lbhealth acts on readings, which are older than its writes.
func (h *history) lately(w write, was func(moment) bool) bool {
	return was(w.moment) || slices.ContainsFunc(h.between(w.at.Add(-time.Minute), w.at), was)
}

// longestRun finds the longest unbroken run of moments that match.
func longestRun(moments []moment, match func(moment) bool) (from time.Time, length time.Duration) {
	var start time.Time
	for _, m := range moments {
		switch {
		case !match(m):
			start = time.Time{}
		case start.IsZero():
			start = m.at
		case m.at.Sub(start) > length:
			from, length = start, m.at.Sub(start)
		}
	}
	return from, length
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
