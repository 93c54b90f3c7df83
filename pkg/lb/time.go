package lb

import "time"

// Doubled returns first, doubled so many times, and longest at most.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	for ; times > 0 && 0 < first && first < longest; times-- {
		first *= 2
	}
	return min(first, longest)
}

// TrackSince keeps in since the time at which a condition began to hold, and zero while it does not.
func TrackSince(since *time.Time, now time.Time, holds bool) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Timestamp writes a time for a message.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Clock writes the time of day for a message.
func Clock(t time.Time) string { return t.UTC().Format("15:04:05 MST") }
