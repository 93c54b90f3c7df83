package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lbhealth/lbhealth/pkg/recovery"
)

// family is a kind of series that is made at each scrape.
type family struct {
	name, help string
	kind       dto.MetricType
	buckets    []float64
}

func gauge(name, help string) *family {
	return &family{name: prefix + name, help: help, kind: dto.MetricType_GAUGE}
}

func counter(name, help string) *family {
	return &family{name: prefix + name, help: help, kind: dto.MetricType_COUNTER}
}

func histogram(name, help string, buckets ...float64) *family {
	return &family{name: prefix + name, help: help, kind: dto.MetricType_HISTOGRAM, buckets: buckets}
}

// newHistogram is called at a cluster's first observation. Made up front, histograms would triple the series of a fleet in which nothing happens.
func (f *family) newHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: f.name, Buckets: f.buckets})
}

var (
	apiState = gauge("api_state",
		"Always 1, with whether the API is served (up, degraded, down or unknown), and if not why.")
	apiDown = gauge("api_down_seconds",
		"For how long no new connection to the API has been served. Absent unless it is down.")
	clusterState = gauge("cluster_state",
		"Always 1, with the cluster's present state and reason.")
	lastObservation = gauge("last_observation_timestamp_seconds",
		"When Octavia last told us how the load balancer stands.")
	poolMembers = gauge("pool_members",
		"Members of the API pool by status, in Octavia's view, which trails by up to one heartbeat and one poll.")
	standbyMembers = gauge("pool_standby_members",
		"Drained or set-aside members that pass the monitor, and so serve when no other member does.")
	membershipMismatches = gauge("membership_mismatches",
		"Ways in which the pool is not what the Machines call for, such as a Machine without a member, or a member without a Machine.")
	watchedMembers = gauge("watched_members",
		"API servers that the member watch can tell apart now.")
	strayMembers = gauge("stray_members",
		"Members that still get new connections although they are disabled, backups or ejected. Absent while there is none.")
	memberReady = gauge("member_ready",
		"1 if the Machine's API server is ready: by its own answer where the watch sees it, else in Octavia's view. Absent while its readiness is unseen.")
	memberReadinessUnseen = gauge("member_readiness_unseen",
		"1 if nothing shows whether the Machine's API server is ready, as it refuses anonymous requests or the probe is widened. Absent otherwise.")
	lastInRotation = gauge("last_bad_member_in_rotation_seconds",
		"How long the latest bad member stayed in rotation, for each probe that was in force at a failure.")
	monitorPresent = gauge("monitor_present",
		"1 if the API pool has an enabled monitor that is not in ERROR, with its type.")
	probeUnguarded = gauge("probe_unguarded",
		"1 while the pool has lbhealth's HTTPS probe and the mode is observe, so that nothing would fail open. Absent otherwise.")
	endpointState = gauge("endpoint_state",
		"Always 1, with the state of our own requests through the load balancer.")
	upgradeNeedMet = gauge("upgrade_need_met",
		"1 if the cluster has this need of a quiet upgrade, as lbhealth doctor shows it, and 0 if it is missing. Absent while that is unknown.")
	predictedDetection = gauge("predicted_detection_seconds",
		"Worst time for the live monitor to eject a member, by fault; +Inf if it cannot see the fault. Computed, not measured.")
	predictedReadmission = gauge("predicted_readmission_seconds",
		"Worst time for the live monitor to readmit a repaired member. Computed, not measured.")
	lastRecoveryDuration = gauge("last_recovery_duration_seconds",
		"Length of the latest outage of each kind, with the resolution of that kind's histogram.")
	lastRecoveryTime = gauge("last_recovery_timestamp_seconds",
		"When the latest outage of each kind ended.")

	replacementsTotal = counter("monitor_replacements_total", "Replacements of the monitor, by result.")
	driftTotal        = counter("drift_corrections_total", "Writes that put a setting right without a replacement.")
	failOpensTotal    = counter("fail_opens_total", "Returns to TCP from an HTTPS monitor that had passed its trial.")
	drainsTotal       = counter("member_drains_total", "Attempts to drain a departing member, by result.")
	setAsideTotal     = counter("members_set_aside_total", "Attempts to set an outlier aside, by result.")
	recoveriesTotal   = counter("recoveries_total", "Outages that have ended, by kind.")

	observedTotal = counter("endpoint_observed_seconds_total", "Time for which we could tell whether new connections to the API are served.")
	failedTotal   = counter("endpoint_failed_seconds_total", "The part of that time that clients lost, weighted by the share of new connections that failed.")

	endpointRequestsTotal = counter("endpoint_requests_total", "Our requests on new connections through the load balancer, by result.")
	memberRequestsTotal   = counter("member_requests_total", "Our requests on the connections held to members, by result.")

	cloudUp = gauge("cloud_up", "1 if the latest poll succeeded for any of the cloud's clusters.")
)

const memberResolution = " Good to 2 s where the watch sees the members. Else it is Octavia's view, good to one heartbeat plus one poll interval, 20 s by default."

var (
	recoveryBuckets   = []float64{1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900}
	recoveryDurations = map[recovery.Kind]*family{
		recovery.OfMember: histogram("member_recovery_duration_seconds", "Time from a member seen failing until seen healthy."+memberResolution, recoveryBuckets...),
		recovery.OfPool:   histogram("pool_recovery_duration_seconds", "Time from no healthy member until at least one."+memberResolution, recoveryBuckets...),
		recovery.OfEndpoint: histogram("endpoint_recovery_duration_seconds",
			"Time from the first failed request of our own through the load balancer until requests succeed steadily."+
				" A client's view, good to 2 s where the watch sees the members. Else the start is late by up to one probe interval, 10 s by default, or by several if only some requests fail;"+
				" the end is good to a few probes, about 0.4 s apart.", recoveryBuckets...),
	}
	inRotation = histogram("bad_member_in_rotation_seconds",
		"Time from a member's failure until it was ejected, set aside or well again, by the probe in force when it failed, and lbhealth's mode.",
		2.5, 5, 10, 20, 30, 60, 120, 300)
)
