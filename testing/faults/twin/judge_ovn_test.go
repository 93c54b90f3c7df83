package twin

import (
	"errors"
	"fmt"
	"time"
)

// These invariants are about OVN, where a member that is out cannot step in, and may not come back when it is enabled.

// longestReturn is how long a server that serves may stay cut off once its member is enabled.
const longestReturn = time.Minute

// disablesAreSafe judges each disable that Octavia took. On some providers a second one lasts for good.
func disablesAreSafe(h *history) error {
	for _, w := range h.changes() {
		out := w.switchedOff | w.cutOff
		switch {
		case !w.disables():
		case out.has(w.machine):
			return fmt.Errorf("at %s it disabled %s, which was out already", h.clock(w.at), w.machine)
		case out != 0:
			return fmt.Errorf("at %s it disabled %s, while another member was out", h.clock(w.at), w.machine)
		}
	}
	return nil
}

// everyReturnEnds asks that a member which has been enabled soon gets traffic, and in the end loses its tag.
func everyReturnEnds(h *history) error {
	from, length := longestRun(h.moments, func(m moment) bool {
		return m.cutOff&^m.switchedOff&m.serving != 0 && !m.excused()
	})
	switch last := h.moments[len(h.moments)-1]; {
	case length > longestReturn:
		return fmt.Errorf("for %s from %s, a member that was enabled again got no traffic", length, h.clock(from))
	case last.cutOff&^last.switchedOff != 0:
		return errors.New("at rest, a member is enabled and still cut off")
	case last.returning != 0:
		return errors.New("at rest, a member is still tagged as returning")
	}
	return nil
}
