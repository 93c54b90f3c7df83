groups:
  - name: lbhealth
    rules:
      # The clusters that can raise an alert. "max by" merges the old and the new pod during a restart.
      - record: cluster:lbhealth_watched:info
        expr: max by (namespace, cluster, cloud, reason) (lbhealth_cluster_state{state!~"Paused|Disabled", reason!~"ClusterProvisioning|ClusterDeleting"})

      # One series for each problem of each cluster.
      - record: cluster:lbhealth_problem:info
        labels: {problem: PoolEmpty}
        expr: >-
          max without (reason) (cluster:lbhealth_watched:info)
          and on (namespace, cluster) lbhealth_pool_members{status="healthy"} == 0
          and on (namespace, cluster) lbhealth_pool_members{status="failing"} > 0
      - record: cluster:lbhealth_problem:info
        labels: {problem: RollbackFailed}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason="RollbackFailed"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: NoMonitor}
        expr: max without (reason) (cluster:lbhealth_watched:info) and on (namespace, cluster) lbhealth_monitor_present == 0
      - record: cluster:lbhealth_problem:info
        labels: {problem: FailedOpen}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason=~"FailedOpen|ReadyMemberFailing"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: LoadBalancerStuck}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason=~"LoadBalancerStuck|LoadBalancerInError"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: WriteFight}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason="WriteFight"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: BadCredentials}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason="BadCredentials"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: Blocked}
        expr: max without (reason) (cluster:lbhealth_watched:info{reason=~"InvalidConfig|LoadBalancerNotFound|UnknownTags|WriteFailed"})
      - record: cluster:lbhealth_problem:info
        labels: {problem: DataStale}
        expr: >-
          max without (reason) (cluster:lbhealth_watched:info{reason!~"BadCredentials|InvalidConfig|LoadBalancerNotFound"})
          unless on (namespace, cluster) time() - lbhealth_last_observation_timestamp_seconds < 120

      # A problem is the cloud's when most of its clusters, and at least three, have it.
      - record: cloud:lbhealth_problem:count
        expr: >-
          count by (cloud, problem) (cluster:lbhealth_problem:info{cloud!=""}) >= 3
          > on (cloud) group_left count by (cloud) (max without (reason) (cluster:lbhealth_watched:info)) / 2
      - record: cloud:lbhealth_up:max
        expr: max by (cloud) (lbhealth_cloud_up)
      - record: cluster:lbhealth_own_problem:info
        expr: >-
          cluster:lbhealth_problem:info
          unless on (cloud, problem) cloud:lbhealth_problem:count
          unless on (cloud) cloud:lbhealth_up:max == 0

      - alert: LBHealthCloudFailing
        expr: cloud:lbhealth_up:max == 0 or max by (cloud) (cloud:lbhealth_problem:count)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Cloud {{ $labels.cloud }} does not answer, or most of its clusters have the same problem.
      - alert: LBHealthPoolEmpty
        expr: cluster:lbhealth_own_problem:info{problem="PoolEmpty"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No API server of {{ $labels.namespace }}/{{ $labels.cluster }} passes its load balancer's monitor.
      - alert: LBHealthRollbackFailed
        expr: cluster:lbhealth_own_problem:info{problem="RollbackFailed"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: lbhealth cannot put the TCP monitor back on {{ $labels.namespace }}/{{ $labels.cluster }}.
      - alert: LBHealthNoMonitor
        expr: cluster:lbhealth_own_problem:info{problem="NoMonitor"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API pool of {{ $labels.namespace }}/{{ $labels.cluster }} has no working monitor.
      - alert: LBHealthFailedOpen
        expr: cluster:lbhealth_own_problem:info{problem="FailedOpen"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Members of {{ $labels.namespace }}/{{ $labels.cluster }} failed the HTTPS probe, and it is back on TCP.
      - alert: LBHealthLoadBalancerStuck
        expr: cluster:lbhealth_own_problem:info{problem="LoadBalancerStuck"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The load balancer of {{ $labels.namespace }}/{{ $labels.cluster }} stays pending or in ERROR.
      - alert: LBHealthWriteFight
        expr: cluster:lbhealth_own_problem:info{problem="WriteFight"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing lbhealth's changes to {{ $labels.namespace }}/{{ $labels.cluster }}.
      - alert: LBHealthBadCredentials
        expr: cluster:lbhealth_own_problem:info{problem="BadCredentials"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cloud credentials of {{ $labels.namespace }}/{{ $labels.cluster }} are unreadable or refused.
      - alert: LBHealthBlocked
        expr: cluster:lbhealth_own_problem:info{problem="Blocked"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: lbhealth can do nothing for {{ $labels.namespace }}/{{ $labels.cluster }} until someone acts.
      - alert: LBHealthDataStale
        expr: cluster:lbhealth_own_problem:info{problem="DataStale"}
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: lbhealth has no fresh reading of {{ $labels.namespace }}/{{ $labels.cluster }}, and cannot guard it.
      - alert: LBHealthConfigRejected
        expr: min(lbhealth_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: lbhealth rejected its config file, and would not start with it.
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
      - alert: LBHealthPanicked
        expr: sum(increase(lbhealth_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: lbhealth contained a panic. Its log has the cluster and the stack.
      - alert: LBHealthAbsent
        expr: absent(lbhealth_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: lbhealth is not running or not scraped, so no cluster can fail open.
