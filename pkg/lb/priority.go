package lb

// Priority is a request's place in line at a cloud's rate limit.
type Priority int

// The priorities, lowest first.
const (
	// Backlog is for the start of work that can wait, such as a resync. Work
	// that has started goes ahead of it, so that no observation grows stale in line.
	Backlog Priority = iota
	// Routine is for tuning, and for looking at news that is not urgent.
	Routine
	// Unmonitored is for giving a monitor to a pool that has been opened. It leaves Routine a share, as hundreds of pools may be open.
	Unmonitored
	// Watchful is for the polls that notice failures.
	Watchful
	// Urgent is for what clients feel: opening an empty pool, a drain, and the middle of a swap.
	Urgent
)
