groups:
  - name: lbhealth
    rules:
      # The clusters that can raise an alert. "max by" merges the old and the new pod during a restart.
      - record: cluster:lbhealth_watched:info
        expr: max by (namespace, cluster, cloud, state, reason) (lbhealth_cluster_state{state!~"Paused|Disabled", reason!~"ClusterProvisioning|ClusterDeleting"})
      # With the member watch off, one series with no machine stands for all of a cluster's.
      - record: machine:lbhealth_member_ready:max
        expr: >-
          max by (namespace, cluster, machine) (lbhealth_member_ready)
          or on (namespace, cluster) max by (namespace, cluster) (lbhealth_pool_members{status="failing"}) == bool 0
          unless on (namespace, cluster) lbhealth_member_readiness_unseen
      # Off HTTPS after a failure, or after having had it. The rule reads its own past, because a retry changes the reason.
      - record: cluster:lbhealth_fell_back:info
        expr: >-
          max without (state, reason) (cluster:lbhealth_watched:info{state="Fallback", reason!~"TooFewMembers|ProbeWidened"})
          and on (namespace, cluster) (
            cluster:lbhealth_watched:info{reason=~"FailedOpen|ReadyMemberFailing|TrialFailed|SwapInterrupted|EndpointNotReady|QuotaExceeded"}
            or max_over_time(lbhealth_monitor_present{probe="HTTPS"}[15m])
            or max_over_time(cluster:lbhealth_fell_back:info[1h])
          )

      # One series for each problem of each cluster.
      - record: cluster:lbhealth_problem:info
        labels: {problem: PoolEmpty}
        expr: >-
          max without (state, reason) (cluster:lbhealth_watched:info)
          and on (namespace, cluster) lbhealth_pool_members{status="healthy"} == 0
          and on (namespace, cluster) lbhealth_pool_members{status="failing"} > 0
          unless on (namespace, cluster) lbhealth_pool_standby_members > 0
      # A process that starts in an outage has never been served, but an unready answer shows that it has a route.
      - record: cluster:lbhealth_problem:info
        labels: {problem: EndpointFailing}
        expr: >-
          max without (state, reason) (cluster:lbhealth_watched:info)
          and on (namespace, cluster) (
            lbhealth_endpoint_state{state="failing"}
            or lbhealth_endpoint_state{state="unknown"} and on (namespace, cluster) lbhealth_endpoint_requests_total{result="unready"} > 0
              unless on (namespace, cluster) lbhealth_endpoint_requests_total{result="served"} > 0
          )
          unless on (namespace, cluster) cluster:lbhealth_problem:info{problem="PoolEmpty"}
      - record: cluster:lbhealth_problem:info
        labels: {problem: RollbackFailed}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason="RollbackFailed"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: MemberStuckOut}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason="MemberStuckOut"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: StrayTraffic}
        expr: max without (state, reason) (cluster:lbhealth_watched:info) and on (namespace, cluster) lbhealth_stray_members > 0
      - record: cluster:lbhealth_problem:info
        labels: {problem: NoMonitor}
        expr: max without (state, reason) (cluster:lbhealth_watched:info) and on (namespace, cluster) lbhealth_monitor_present == 0
      - record: cluster:lbhealth_problem:info
        labels: {problem: ProbeUnguarded}
        expr: max without (state, reason) (cluster:lbhealth_watched:info) and on (namespace, cluster) lbhealth_probe_unguarded == 1
      - record: cluster:lbhealth_problem:info
        labels: {problem: FailedOpen}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason=~"FailedOpen|ReadyMemberFailing|ProbeWidened"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: StaysOnTCP}
        expr: >-
          cluster:lbhealth_fell_back:info
          unless on (namespace, cluster) cluster:lbhealth_watched:info{reason=~"FailedOpen|ReadyMemberFailing|RolloutHalted"}
      - record: cluster:lbhealth_problem:info
        labels: {problem: LoadBalancerStuck}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason=~"LoadBalancerStuck|LoadBalancerInError"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: WriteFight}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason="WriteFight"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: BadCredentials}
        expr: max without (state, reason) (cluster:lbhealth_watched:info{reason="BadCredentials"})
      # Every reason that has no alert of its own.
      - record: cluster:lbhealth_problem:info
        labels: {problem: Blocked}
        expr: >-
          max without (state, reason) (
            cluster:lbhealth_watched:info{state="Blocked", reason!~"RollbackFailed|MemberStuckOut|FailedOpen|ReadyMemberFailing|ProbeWidened|LoadBalancerStuck|LoadBalancerInError|WriteFight|BadCredentials|RolloutHalted"}
            or cluster:lbhealth_watched:info{reason="LoadBalancerNotFound"}
          )
      - record: cluster:lbhealth_problem:info
        labels: {problem: DataStale}
        expr: >-
          max without (state, reason) (cluster:lbhealth_watched:info{reason!~"BadCredentials|InvalidConfig|LoadBalancerNotFound"})
          unless on (namespace, cluster) time() - lbhealth_last_observation_timestamp_seconds < 120

      # A problem is the cloud's when most of its clusters, and at least three, have it.
      - record: cloud:lbhealth_problem:count
        expr: >-
          count by (cloud, problem) (cluster:lbhealth_problem:info{cloud!=""}) >= 3
          > on (cloud) group_left count by (cloud) (max without (state, reason) (cluster:lbhealth_watched:info)) / 2
      - record: cloud:lbhealth_up:max
        expr: max by (cloud) (lbhealth_cloud_up)
      # A cloud that does not answer explains every problem but a failing endpoint, which we see without it.
      - record: cluster:lbhealth_own_problem:info
        expr: >-
          (cluster:lbhealth_problem:info unless on (cloud) cloud:lbhealth_up:max == 0 or cluster:lbhealth_problem:info{problem="EndpointFailing"})
          unless on (cloud, problem) cloud:lbhealth_problem:count

      # A shared problem has the severity of the alert that it stands in for.
      - alert: LBHealthCloudFailing
        expr: cloud:lbhealth_up:max == 0 or on (cloud) cloud:lbhealth_problem:count{problem=~"PoolEmpty|RollbackFailed|MemberStuckOut"} or cloud:lbhealth_problem:count{problem="EndpointFailing"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Cloud {{ $labels.cloud }} {{ if $labels.problem }}has {{ $labels.problem }} on most of its clusters{{ else }}does not answer{{ end }}.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthcloudfailing
      - alert: LBHealthCloudFailing
        expr: cloud:lbhealth_problem:count{problem!~"PoolEmpty|RollbackFailed|MemberStuckOut|EndpointFailing"} unless on (cloud) cloud:lbhealth_up:max == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Cloud {{ $labels.cloud }} has {{ $labels.problem }} on most of its clusters.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthcloudfailing
      - alert: LBHealthPoolEmpty
        expr: cluster:lbhealth_own_problem:info{problem="PoolEmpty"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No API server of {{ $labels.namespace }}/{{ $labels.cluster }} passes its load balancer's monitor.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthpoolempty
      - alert: LBHealthEndpointFailing
        expr: cluster:lbhealth_own_problem:info{problem="EndpointFailing"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Requests through the load balancer of {{ $labels.namespace }}/{{ $labels.cluster }} keep failing.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthendpointfailing
      - alert: LBHealthRollbackFailed
        expr: cluster:lbhealth_own_problem:info{problem="RollbackFailed"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: lbhealth cannot put the TCP monitor back on {{ $labels.namespace }}/{{ $labels.cluster }}.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthrollbackfailed
      - alert: LBHealthMemberStuckOut
        expr: cluster:lbhealth_own_problem:info{problem="MemberStuckOut"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A member of {{ $labels.namespace }}/{{ $labels.cluster }} that lbhealth disabled does not come back. Delete the member, and CAPO makes it anew.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthmemberstuckout
      - alert: LBHealthStrayTraffic
        expr: cluster:lbhealth_own_problem:info{problem="StrayTraffic"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The load balancer of {{ $labels.namespace }}/{{ $labels.cluster }} sends traffic to a member that should be out of rotation.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthstraytraffic
      # A Machine that has not been ready yet gets 15 minutes more, to join. A hardened one is never seen ready, so passing the monitor will do.
      - alert: LBHealthMemberDown
        expr: >-
          machine:lbhealth_member_ready:max == 0
          and (
            max_over_time(machine:lbhealth_member_ready:max[30m]) == 1
            or max by (namespace, cluster, machine) (max_over_time(lbhealth_member_readiness_unseen[30m]))
            or machine:lbhealth_member_ready:max offset 15m
          )
          and on (namespace, cluster) cluster:lbhealth_watched:info
          unless on (namespace, cluster) cluster:lbhealth_problem:info{problem="PoolEmpty"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An API server of {{ $labels.namespace }}/{{ $labels.cluster }} stays down{{ with $labels.machine }}, on {{ . }}{{ end }}.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthmemberdown
      - alert: LBHealthMembershipMismatch
        expr: >-
          max without (state, reason) (cluster:lbhealth_watched:info)
          and on (namespace, cluster) lbhealth_membership_mismatches > 0
          unless on (namespace, cluster) cluster:lbhealth_problem:info{problem="DataStale"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API pool of {{ $labels.namespace }}/{{ $labels.cluster }} does not match its control-plane Machines.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthmembershipmismatch
      - alert: LBHealthNoMonitor
        expr: cluster:lbhealth_own_problem:info{problem="NoMonitor"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API pool of {{ $labels.namespace }}/{{ $labels.cluster }} has no working monitor.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthnomonitor
      - alert: LBHealthProbeUnguarded
        expr: cluster:lbhealth_own_problem:info{problem="ProbeUnguarded"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API pool of {{ $labels.namespace }}/{{ $labels.cluster }} has lbhealth's HTTPS probe, but is only observed, so it cannot fail open.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthprobeunguarded
      - alert: LBHealthFailedOpen
        expr: cluster:lbhealth_own_problem:info{problem="FailedOpen"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Members of {{ $labels.namespace }}/{{ $labels.cluster }} failed the HTTPS probe, so it has been widened or is back on TCP.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthfailedopen
      - alert: LBHealthStaysOnTCP
        expr: cluster:lbhealth_own_problem:info{problem="StaysOnTCP"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: After a failure, {{ $labels.namespace }}/{{ $labels.cluster }} stays on the TCP probe, which cannot see an unready server.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthstaysontcp
      - alert: LBHealthRolloutHalted
        expr: count by (cloud) (cluster:lbhealth_watched:info{reason="RolloutHalted"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: lbhealth has halted its roll-out on cloud {{ $labels.cloud }}, after trouble with several load balancers.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthrollouthalted
      - alert: LBHealthLoadBalancerStuck
        expr: cluster:lbhealth_own_problem:info{problem="LoadBalancerStuck"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The load balancer of {{ $labels.namespace }}/{{ $labels.cluster }} stays pending or in ERROR.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthloadbalancerstuck
      - alert: LBHealthWriteFight
        expr: cluster:lbhealth_own_problem:info{problem="WriteFight"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing lbhealth's changes to {{ $labels.namespace }}/{{ $labels.cluster }}.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthwritefight
      - alert: LBHealthBadCredentials
        expr: cluster:lbhealth_own_problem:info{problem="BadCredentials"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cloud credentials of {{ $labels.namespace }}/{{ $labels.cluster }} are unreadable or refused.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthbadcredentials
      - alert: LBHealthBlocked
        expr: cluster:lbhealth_own_problem:info{problem="Blocked"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: lbhealth can do nothing for {{ $labels.namespace }}/{{ $labels.cluster }} until someone acts.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthblocked
      - alert: LBHealthDataStale
        expr: cluster:lbhealth_own_problem:info{problem="DataStale"}
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: lbhealth has no fresh reading of {{ $labels.namespace }}/{{ $labels.cluster }}, and cannot guard it.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthdatastale
      - alert: LBHealthConfigRejected
        expr: min(lbhealth_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: lbhealth rejected its config file, and would not start with it.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthconfigrejected
      # The memory of six hours finds a shard whose pods have all gone, beside others that run.
      - alert: LBHealthNotGuarding
        expr: >-
          max by (shard) (max_over_time(lbhealth_leader[6h]))
          unless on (shard) (lbhealth_leader == 1 and lbhealth_synced == 1)
          and on () lbhealth_build_info
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process of the shard {{ $labels.shard }} both holds the lease and has listed its clusters.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthnotguarding
      - alert: LBHealthPanicked
        expr: sum(increase(lbhealth_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: lbhealth contained a panic. Its log has the cluster and the stack.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthpanicked
      - alert: LBHealthAbsent
        expr: absent(lbhealth_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: lbhealth is not running or not scraped, so no cluster can fail open.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthabsent
