// Package faults holds the seeded fault simulation. It has only tests.
//
// Each seed makes one history: the real engine and Octavia client tune one load
// balancer of the simulated cloud and then restore it, while the CAPO stand-in
// races them, requests go wrong and processes die. A judge that knows nothing of
// the planner or its tags then reads the record. Time is testing/synctest's, so a
// history of hours takes milliseconds. The loop that runs passes, the
// OpenStackCluster's spec and the API endpoint are stand-ins too.
//
//	go test ./testing/faults                                     # the usual seeds
//	go test ./testing/faults -run Histories -histories 100000    # more of them
//	go test ./testing/faults -run Histories -seed 1234 -v        # one, with its record
package faults
