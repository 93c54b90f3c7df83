// Package contract holds one suite of what lbhealth relies on in Keystone and
// Octavia. It runs against the simulator and, under the e2e tag, against the
// lab too, so that the simulator cannot drift from the real thing.
package contract
