package record

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// Two tags go on the monitor itself, each in the one write that changes it, so that no crash can part the change from its record.
const (
	// openedPrefix marks a monitor that we have disabled, and ends in the cause.
	openedPrefix = tagPrefix + "opened?reason="
	// widenedPrefix marks one that accepts any answer, and ends in the codes from before.
	widenedPrefix = tagPrefix + "widened?codes="
)

// OpenedTag returns the tag for a monitor that we disable.
func OpenedTag(cause Cause) string { return openedPrefix + string(cause.Reason()) }

// OpenedFor returns why we disabled the monitor, or zero if we did not.
func OpenedFor(monitor *lb.Monitor) Cause {
	if monitor == nil || monitor.Type == lb.TCP || len(monitor.Tags) == 0 {
		return 0
	}
	for _, cause := range []Cause{PoolEmptied, TrialFailed, NewMemberFailed, AnonymousDenied, TooFewMembers, Interrupted} {
		if slices.Contains(monitor.Tags, OpenedTag(cause)) {
			return cause
		}
	}
	return 0
}

// BeforeOpening returns the monitor as it was before we disabled it.
func BeforeOpening(monitor *lb.Monitor) *lb.Monitor {
	cause := OpenedFor(monitor)
	if cause == 0 {
		return monitor
	}
	was := *monitor
	was.Disabled, was.Tags = false, slices.DeleteFunc(slices.Clone(was.Tags), func(tag string) bool { return tag == OpenedTag(cause) })
	return &was
}

// WidenedTag returns the tag for a monitor that had these codes until we widened them.
func WidenedTag(codes string) string { return widenedPrefix + url.QueryEscape(codes) }

// CodesBeforeWidening returns what that tag holds, or "" if the monitor has none.
func CodesBeforeWidening(monitor *lb.Monitor) string {
	if monitor == nil {
		return ""
	}
	for _, tag := range monitor.Tags {
		if escaped, found := strings.CutPrefix(tag, widenedPrefix); found {
			codes, _ := url.QueryUnescape(escaped) // a damaged tag is not ours
			return codes
		}
	}
	return ""
}

// IsWidened reports whether we have widened the monitor's codes.
func IsWidened(monitor *lb.Monitor) bool {
	return CodesBeforeWidening(monitor) != "" && monitor.Widened()
}

// Narrowed returns the monitor as it is without our widening. Its tags are a new slice, and never nil.
func Narrowed(monitor *lb.Monitor) lb.Monitor {
	own := *monitor
	if IsWidened(monitor) {
		own.ExpectedCodes = CodesBeforeWidening(monitor)
	}
	own.Tags = slices.DeleteFunc(append([]string{}, own.Tags...), func(tag string) bool { return strings.HasPrefix(tag, widenedPrefix) })
	return own
}
