package plan

import "github.com/lbhealth/lbhealth/pkg/lb"

// HasOwnHTTPSProbe reports whether the pool is under an HTTPS probe that lbhealth put there, and that a restore would take away.
// A monitor in ERROR counts: HAProxy goes on with its last good settings.
func HasOwnHTTPSProbe(pool lb.Pool) bool {
	monitor, original := pool.Monitor, recall(pool.Tags).original
	return monitor != nil && monitor.Type == lb.HTTPS && !monitor.Disabled && original != nil && original.settings.Probe != monitor.Probe
}
