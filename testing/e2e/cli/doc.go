// Package cli tests the real binary's commands against the real Octavia of
// testing/lab. The API servers are stand-ins. The tests need the e2e tag.
package cli
