package lb

import "errors"

// The kinds of failure that callers tell apart. After any other error from a
// write, the write may or may not have happened.
var (
	// ErrConflict: somebody else's change came first. Observe again.
	ErrConflict = errors.New("conflict")
	// ErrNotFound: the object does not exist, or no longer does.
	ErrNotFound = errors.New("not found")
	// ErrDenied: the credentials are bad, or policy does not allow the request.
	ErrDenied = errors.New("denied")
	// ErrQuota: the project may have no more monitors.
	ErrQuota = errors.New("over quota")
	// ErrRefused: the request is invalid here, or the provider cannot do it.
	ErrRefused = errors.New("refused")
)

// TurnedAway reports whether Octavia has said no to a request, so that sending it again is of no use.
func TurnedAway(err error) bool {
	return errors.Is(err, ErrQuota) || errors.Is(err, ErrDenied) || errors.Is(err, ErrRefused)
}
