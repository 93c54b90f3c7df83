// Package twin holds the seeded simulation of the whole controller. It has only tests.
//
// Each seed makes one history. The real controller looks after one load balancer
// of the simulated cloud. Beside it stands a twin that the controller does not
// know: it has the same servers behind it, and keeps CAPO's TCP monitor. Servers
// fail, Machines are deleted, the Secret is lost, the management API goes away,
// Octavia misbehaves and the process dies. A judge then asks, above all, whether
// clients would ever have been better off with the twin. It reads the cloud's
// record and data plane, and of lbhealth's tags only those that say why a member is
// a backup. All that it excuses is in limits_test.go.
//
// The odd seeds have the member watch on. They add outliers, shared stalls, faults
// of the held connections, a lost lease, `mode: disabled` and dead amphorae.
//
// TestSeedsOnOVN plays the seeds on each generation of the OVN provider, with draining and
// setting aside turned on. Members are disabled there, and have to be brought back. It adds
// dead hypervisors, Machines that are updated in place, and a provider's agent that lags.
//
// The cloud, CAPO, Cluster API, the management API and the API endpoint are
// stand-ins. Time is testing/synctest's.
//
// A seed fixes the faults, and not the schedule: the controller has goroutines
// and jitter of its own. So a failure prints the timeline of the very run that
// failed, and a replay may need several tries.
//
//	go test ./testing/faults/twin                                       # the usual seeds
//	go test ./testing/faults/twin -run Histories -histories 5000        # more of them
//	go test ./testing/faults/twin -run Histories -watch-all             # each with the member watch
//	go test ./testing/faults/twin -run Histories -seed 12 -v            # one, with its timeline
//	go test ./testing/faults/twin -run Histories -seed 12 -count 100    # one, under many schedules
//	go test ./testing/faults/twin -run OnOVN -histories 5000            # the same flags, on OVN
package twin
