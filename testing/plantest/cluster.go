package plantest

import (
	"github.com/lbhealth/lbhealth/pkg/lb"
	"github.com/lbhealth/lbhealth/pkg/plan/rule"
)

// These edits say what Kubernetes and the operator say.

func OVN(in *World) { in.Want.Model, in.Want.Settings.Probe = lb.OVN, TCP }

func Spec(s lb.Spec) Edit { return func(in *World) { in.Cluster.Spec = &s } }

func Slot(t rule.Slot) Edit { return func(in *World) { in.Slot = t } }

func MachineDeleting(i int) Edit { return func(in *World) { in.Cluster.Machines[i].Deleting = true } }

func FirstIsReady(in *World) { in.Cluster.Machines[0].Ready = true }

func AllReady(in *World) {
	for i := range in.Cluster.Machines {
		in.Cluster.Machines[i].Ready = true
	}
}

func IsPaused(in *World) { in.Cluster.Paused = true }

func IsDeleting(in *World) { in.Cluster.Deleting = true }

func IsProvisioning(in *World) { in.Cluster.Provisioning = true }

func IsRolling(in *World) { in.Cluster.Rolling = true }

func IsHardened(in *World) { in.Cluster.AnonymousOff = true }

func Only200(in *World) { in.Want.Settings.ExpectedCodes = "200" }

func Leaving(in *World) { in.Leaving = true }

func Insist(in *World) { in.Want.Insist = true }

func Retry(in *World) { in.Options.Retry = true }

func WantTCP(in *World) { in.Want.Settings.Probe = TCP }

func WantLeastConnected(in *World) { in.Want.Algorithm = "LEAST_CONNECTIONS" }

func WantDrain(in *World) { in.Want.Drain = true }

func SafetyOnly(in *World) { in.SafetyOnly = true }

func IsSuspended(in *World) { in.Suspended = true }

func GuardOnly(in *World) { in.Want.GuardOnly = true }

func Restoring(in *World) { in.Want = rule.Want{Restore: true, Model: in.Want.Model} }

func RetryAsked(digest string) Edit { return func(in *World) { in.Cluster.Retry = digest } }
