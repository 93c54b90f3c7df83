groups:
  - name: lbhealth
    # With a scrape every 30 s, this raises LBHealthAPIDown within a minute.
    interval: 10s
    rules:
      # "max by" merges the old and the new pod during a restart. These can raise an alert.
      - record: cluster:lbhealth_watched:info
        expr: max by (namespace, cluster, cloud, state, reason) (lbhealth_cluster_state{state!="Disabled", reason!~"ClusterProvisioning|ClusterDeleting"})
      - record: cluster:lbhealth_api_cause:info
        expr: max by (namespace, cluster, cause) (lbhealth_api_state{cause!=""})
      # The memory of six hours finds a shard whose pods have all gone, beside others that run.
      - record: shard:lbhealth_unguarded:info
        expr: >-
          max by (shard) (max_over_time(lbhealth_leader[6h])) * 0 + 1
          unless on (shard) (lbhealth_leader == 1 and lbhealth_synced == 1)

      # No alert resolves because things got worse. So the next three rules read their own last result, and keep it while
      # lbhealth cannot tell: while it cannot see the API or read the load balancer, and while it is not running.
      - record: cluster:lbhealth_api_down:info
        expr: >-
          max by (namespace, cluster) (lbhealth_api_down_seconds >= bool 15) == 1
          and on (namespace, cluster) cluster:lbhealth_watched:info
          or cluster:lbhealth_api_down:info and on (namespace, cluster) (
            lbhealth_api_state{state=~"down|unknown"} and on (namespace, cluster) cluster:lbhealth_watched:info
          )
          or (cluster:lbhealth_api_down:info unless on (namespace, cluster) lbhealth_cluster_state) and on () shard:lbhealth_unguarded:info
      # With the member watch off, one series with no machine stands for them all.
      - record: machine:lbhealth_member_ready:max
        expr: >-
          max by (namespace, cluster, machine) (lbhealth_member_ready)
          or machine:lbhealth_member_ready:max == 0 and on (namespace, cluster) cluster:lbhealth_watched:info{state="Unknown"}
          or (machine:lbhealth_member_ready:max == 0 unless on (namespace, cluster) lbhealth_cluster_state) and on () shard:lbhealth_unguarded:info
          or on (namespace, cluster) max by (namespace, cluster) (lbhealth_pool_members{status="failing"}) == bool 0
          unless on (namespace, cluster) lbhealth_member_readiness_unseen
      # One reason can hide another, so a problem also lasts for as long as the state is Blocked.
      - record: cluster:lbhealth_problem:info
        expr: >-
          max by (namespace, cluster, problem) (
            label_replace(
              cluster:lbhealth_watched:info{reason=~"RollbackFailed|MemberStuckOut"},
              "problem", "UndoFailed", "", "")
            or label_replace(
              cluster:lbhealth_watched:info{reason=~"LoadBalancerStuck|LoadBalancerNotFound"}
              or cluster:lbhealth_watched:info{state!~"Paused|Unknown"} and on (namespace, cluster)
                (lbhealth_stray_members > 0 or lbhealth_membership_mismatches > 0)
              or cluster:lbhealth_watched:info{state!~"Paused|Unknown", reason!="ProviderLacksHTTPS"} and on (namespace, cluster)
                lbhealth_monitor_present == 0,
              "problem", "LoadBalancerBroken", "", "")
            or label_replace(
              cluster:lbhealth_watched:info{reason=~"FailedOpen|ReadyMemberFailing|TrialFailed|ProbeWidened"}
              or cluster:lbhealth_watched:info{state="Fallback", reason!="TooFewMembers"} and on (namespace, cluster)
                max_over_time(lbhealth_monitor_present{probe="HTTPS"}[15m])
              or cluster:lbhealth_watched:info{state=~"Fallback|Progressing"} and on (namespace, cluster)
                cluster:lbhealth_problem:info{problem="FailedOpen"},
              "problem", "FailedOpen", "", "")
            or label_replace(
              cluster:lbhealth_watched:info{state="Blocked", reason!~"RollbackFailed|MemberStuckOut|LoadBalancerStuck|LoadBalancerNotFound|FailedOpen|ReadyMemberFailing|TrialFailed|ProbeWidened|RolloutHalted"}
              or cluster:lbhealth_watched:info{reason="BadCredentials"}
              or cluster:lbhealth_watched:info and on (namespace, cluster) lbhealth_probe_unguarded
              or cluster:lbhealth_watched:info{state!="Paused", reason!="LoadBalancerNotFound"}
                unless on (namespace, cluster) time() - lbhealth_last_observation_timestamp_seconds < 120
                unless on (cloud) lbhealth_cloud_up == 0,
              "problem", "Blocked", "", "")
          )
          or cluster:lbhealth_problem:info and on (namespace, cluster) cluster:lbhealth_watched:info{state=~"Unknown|Blocked"}
          or (cluster:lbhealth_problem:info unless on (namespace, cluster) lbhealth_cluster_state) and on () shard:lbhealth_unguarded:info

      - alert: LBHealthAPIDown
        expr: cluster:lbhealth_api_down:info
        labels: {severity: critical}
        annotations:
          summary: No API server of {{ $labels.namespace }}/{{ $labels.cluster }} is ready, or none can be reached.
          description: >-
            No new connection to the API is served. The cause is "{{ range printf "cluster:lbhealth_api_cause:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.cause }}{{ end }}".
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthapidown
      - alert: LBHealthUndoFailed
        expr: max by (namespace, cluster) (cluster:lbhealth_problem:info{problem="UndoFailed"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: lbhealth cannot undo a change to the load balancer of {{ $labels.namespace }}/{{ $labels.cluster }}.
          description: >-
            The pool may be left without a monitor, or without one of its members. The reason is {{ range printf "cluster:lbhealth_watched:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.reason }}{{ end }}.
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthundofailed
      - alert: LBHealthNotGuarding
        expr: shard:lbhealth_unguarded:info or on () absent(lbhealth_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: lbhealth is not running, not scraped or not leading{{ with $labels.shard }} in the shard {{ . }}{{ end }}.
          description: >-
            Nothing drains departing servers, withdraws a probe that empties a pool, or reports on the APIs. Look at the pods and their logs.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthnotguarding
      # A Machine that has not been ready yet gets 15 minutes more, to join. A hardened one is never seen ready, so passing the monitor will do.
      - alert: LBHealthMemberDown
        expr: >-
          machine:lbhealth_member_ready:max == 0
          and (
            max_over_time(machine:lbhealth_member_ready:max[30m]) == 1
            or max by (namespace, cluster, machine) (max_over_time(lbhealth_member_readiness_unseen[30m]))
            or machine:lbhealth_member_ready:max offset 15m
          )
          unless on (namespace, cluster) lbhealth_cluster_state{reason="ClusterProvisioning"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An API server of {{ $labels.namespace }}/{{ $labels.cluster }} stays down{{ with $labels.machine }}, on {{ . }}{{ end }}.
          description: >-
            The control plane has less to spare. The cause is "{{ range printf "cluster:lbhealth_api_cause:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.cause }}{{ end }}".
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthmemberdown
      - alert: LBHealthCloudFailing
        expr: >-
          max by (cloud) (lbhealth_cloud_up) == 0
          or count by (cloud) (cluster:lbhealth_watched:info{reason="RolloutHalted"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Octavia at {{ $labels.cloud }} does not answer, or changes fail on several of its load balancers.
          description: >-
            This alone stops no traffic. While Octavia does not answer, lbhealth can neither drain a server nor withdraw a probe.
            Run `lbhealth status -A --problems`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthcloudfailing
      - alert: LBHealthFailedOpen
        expr: max by (namespace, cluster) (cluster:lbhealth_problem:info{problem="FailedOpen"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The monitor of {{ $labels.namespace }}/{{ $labels.cluster }} can no longer see a server that is not ready.
          description: >-
            Its servers failed the HTTPS probe, so lbhealth has widened that or gone back to TCP. The reason is {{ range printf "cluster:lbhealth_watched:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.reason }}{{ end }}.
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthfailedopen
      - alert: LBHealthLoadBalancerBroken
        expr: max by (namespace, cluster) (cluster:lbhealth_problem:info{problem="LoadBalancerBroken"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The load balancer of {{ $labels.namespace }}/{{ $labels.cluster }} needs a repair in Octavia.
          description: >-
            It is stuck or gone, has no monitor, has the wrong members, or sends traffic to one that is out of rotation. Hold control-plane upgrades.
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthloadbalancerbroken
      - alert: LBHealthBlocked
        expr: max by (namespace, cluster) (cluster:lbhealth_problem:info{problem="Blocked"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: lbhealth cannot look after {{ $labels.namespace }}/{{ $labels.cluster }} until somebody acts.
          description: >-
            Its credentials or settings are wrong, something undoes lbhealth's changes, or nothing guards its HTTPS probe. The reason is {{ range printf "cluster:lbhealth_watched:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.reason }}{{ end }}.
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthblocked
      - alert: LBHealthControllerError
        expr: >-
          sum(increase(lbhealth_panics_total[30m])) > 0
          or min(lbhealth_config_last_reload_successful) == 0
          or sum(increase(lbhealth_watch_late_ticks_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: lbhealth has rejected its config file, has hit a bug, or is short of CPU.
          description: >-
            It goes on working, but would not start with a rejected file, and can miss outages while it is short of CPU.
            Its log has any error.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthcontrollererror

  - name: lbhealth-availability
    rules:
      # The objective is 99.9%. At 14.4 times the rate that it allows, an hour uses up 2% of a month's budget.
      # The rate is of the whole window and not of the time observed, or a blip would raise it on a new cluster.
      - alert: LBHealthErrorBudgetBurn
        expr: >-
          sum by (namespace, cluster) (rate(lbhealth_endpoint_failed_seconds_total[1h])) > 14.4 * 0.001
          and (
            sum by (namespace, cluster) (rate(lbhealth_endpoint_failed_seconds_total[5m])) > 14.4 * 0.001
            and on (namespace, cluster) cluster:lbhealth_watched:info
            or cluster:lbhealth_api_down:info
          )
        labels: {severity: critical}
        annotations:
          summary: Clients of {{ $labels.namespace }}/{{ $labels.cluster }} keep failing to connect to its API.
          description: >-
            {{ $value | humanizePercentage }} of the last hour was lost. The cause is "{{ range printf "cluster:lbhealth_api_cause:info{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster | query }}{{ .Labels.cause }}{{ end }}".
            Run `lbhealth status {{ $labels.cluster }} -n {{ $labels.namespace }}`.
          runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealtherrorbudgetburn
