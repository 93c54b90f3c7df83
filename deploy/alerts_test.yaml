# promtool test rules deploy/alerts_test.yaml
rule_files: [chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an empty pool, but not one with a member left
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="healthy"}', values: 3 3 0x5 3x20}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="failing"}', values: 0 0 3x5 0x20}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="healthy"}', values: 1x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="failing"}', values: 2x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="LBHealthPoolEmpty",cluster="a"}', value: 1}
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      # Nothing here tells of single Machines, as with the member watch off.
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown",cluster="b"}', value: 1}
    alert_rule_test:
      - alertname: LBHealthPoolEmpty
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, cluster: a, cloud: east, problem: PoolEmpty}
            exp_annotations:
              summary: No API server of ns/a passes its load balancer's monitor.
              runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/alerts.md#lbhealthpoolempty

  - name: a backup that serves is no empty pool, and an empty pool is one alert
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="failing"}', values: 2x30}
      - {series: 'lbhealth_pool_standby_members{namespace="ns",cluster="a"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="failing"}', values: 2x30}
      - {series: 'lbhealth_pool_standby_members{namespace="ns",cluster="b"}', values: 0x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="b",state="failing"}', values: 1x30}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="b",machine="cp-0"}', values: 1 0x29}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="LBHealthPoolEmpty",cluster="b"}', value: 1}

  - name: an endpoint that keeps failing, but not a brief fault or a missing route
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="fails",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="fails"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="fails",state="failing"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="brief",cloud="west",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="brief"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="brief",state="failing"}', values: _ _ _ _ 1 1 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="no-route",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="no-route"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="no-route",state="unknown"}', values: 1x30}
      - {series: 'lbhealth_endpoint_requests_total{namespace="ns",cluster="no-route",result="unready"}', values: 0x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="proxy-down",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="proxy-down"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="proxy-down",state="unknown"}', values: 1x30}
      - {series: 'lbhealth_endpoint_requests_total{namespace="ns",cluster="proxy-down",result="unready"}', values: 3x30}
      - {series: 'lbhealth_endpoint_requests_total{namespace="ns",cluster="proxy-down",result="served"}', values: 900x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="never-served",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="never-served"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="never-served",state="unknown"}', values: 1x30}
      - {series: 'lbhealth_endpoint_requests_total{namespace="ns",cluster="never-served",result="unready"}', values: 1+6x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LBHealthEndpointFailing",cluster="fails"}', value: 1}
          - {labels: '{alertname="LBHealthEndpointFailing",cluster="never-served"}', value: 1}

  - name: a cloud that does not answer hides no failing endpoint
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cloud_up{cloud="east"}', values: 0x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="a",state="failing"}', values: 1x30}
      - {series: 'lbhealth_membership_mismatches{namespace="ns",cluster="a"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster, severity) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthCloudFailing",severity="critical"}', value: 1}
          - {labels: '{alertname="LBHealthEndpointFailing",cluster="a",severity="critical"}', value: 1}

  - name: a critical problem that most clusters share stays critical
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="failing"}', values: 2x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="b",status="failing"}', values: 2x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="c"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="c",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="c",status="failing"}', values: 2x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="d",cloud="west",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="d"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="d",state="failing"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="e",cloud="west",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="e"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="e",state="failing"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="f",cloud="west",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="f"}', values: 0+60x30}
      - {series: 'lbhealth_endpoint_state{namespace="ns",cluster="f",state="failing"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, problem, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LBHealthCloudFailing",problem="PoolEmpty",severity="critical"}', value: 1}
          - {labels: '{alertname="LBHealthCloudFailing",problem="EndpointFailing",severity="critical"}', value: 1}

  - name: a member that stays down, with more patience for one that joins
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="a",machine="fails"}', values: 1 0x29}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="a",machine="restarts"}', values: 1 0x3 1x25}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="a",machine="joins"}', values: 0x12 1x17}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="a",machine="never-joins"}', values: 0x30}
      - {series: 'lbhealth_cluster_state{namespace="other",cluster="a",cloud="east",state="Paused",reason="ClusterPaused"}', values: 1x30}
      - {series: 'lbhealth_member_ready{namespace="other",cluster="a",machine="paused"}', values: 1 0x29}
    promql_expr_test:
      - expr: count by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown",machine="fails"}', value: 1}
      - expr: count by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown",machine="fails"}', value: 1}
      - expr: count by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown",machine="fails"}', value: 1}
          - {labels: '{alertname="LBHealthMemberDown",machine="never-joins"}', value: 1}

  - name: membership that stays wrong, but not while a Machine boots
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_membership_mismatches{namespace="ns",cluster="a"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_membership_mismatches{namespace="ns",cluster="b"}', values: 1x8 0x3 1x8 0x8}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthMembershipMismatch",cluster="a"}', value: 1}

  - name: a lasting fallback after a failure, but not a cluster that never had HTTPS
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x120}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="trial",cloud="west",state="Fallback",reason="TrialFailed"}', values: 1x120}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="trial"}', values: 0+60x120}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="failed-open",cloud="east",state="Fallback",reason="FailedOpen"}', values: 1x9 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="failed-open",cloud="east",state="Fallback",reason="AnonymousDenied"}', values: _x10 1x110}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="failed-open"}', values: 0+60x120}
      - {series: 'lbhealth_monitor_present{namespace="ns",cluster="hardened",probe="HTTPS"}', values: 1 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="hardened",cloud="east",state="Fallback",reason="AnonymousDenied"}', values: _ 1x119}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="hardened"}', values: 0+60x120}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="never",cloud="east",state="Fallback",reason="AnonymousDenied"}', values: 1x120}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="never"}', values: 0+60x120}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="opted-out",cloud="west",state="Fallback",reason="TrialFailed"}', values: 1x19 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="opted-out",cloud="west",state="Tuned",reason="InSync"}', values: _x20 1x100}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="opted-out"}', values: 0+60x120}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="LBHealthStaysOnTCP",cluster="trial"}', value: 1}
          - {labels: '{alertname="LBHealthStaysOnTCP",cluster="failed-open"}', value: 1}
          - {labels: '{alertname="LBHealthStaysOnTCP",cluster="hardened"}', value: 1}

  - name: a halted roll-out is one alert for its cloud
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Fallback",reason="RolloutHalted"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Blocked",reason="RolloutHalted"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname, cloud) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, cloud) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LBHealthRolloutHalted",cloud="east"}', value: 1}

  - name: a change of reason does not restart the clock
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1 1 1 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Blocked",reason="QuotaExceeded"}', values: _ _ 1x28}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_monitor_present{namespace="ns",cluster="a"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LBHealthNoMonitor",cluster="a"}', value: 1}

  - name: the gap of a swap is no alert
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Progressing",reason="WrongProbe"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_monitor_present{namespace="ns",cluster="a"}', values: 1 0 1x28}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: []

  - name: each reason has one alert
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Blocked",reason="RollbackFailed"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Fallback",reason="FailedOpen"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="east",state="Blocked",reason="LoadBalancerStuck"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="c"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="d",cloud="east",state="Blocked",reason="WriteFight"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="d"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="e",cloud="",state="Unknown",reason="BadCredentials"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="f",cloud="east",state="Blocked",reason="InvalidConfig"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="LBHealthRollbackFailed",cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthFailedOpen",cluster="b"}', value: 1}
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LBHealthRollbackFailed",cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthFailedOpen",cluster="b"}', value: 1}
          - {labels: '{alertname="LBHealthLoadBalancerStuck",cluster="c"}', value: 1}
          - {labels: '{alertname="LBHealthWriteFight",cluster="d"}', value: 1}
          - {labels: '{alertname="LBHealthBadCredentials",cluster="e"}', value: 1}
          - {labels: '{alertname="LBHealthBlocked",cluster="f"}', value: 1}

  - name: a member that stays out, and one that will not
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Blocked",reason="MemberStuckOut"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_stray_members{namespace="ns",cluster="b"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster, severity) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberStuckOut",cluster="a",severity="critical"}', value: 1}
          - {labels: '{alertname="LBHealthStrayTraffic",cluster="b",severity="warning"}', value: 1}

  - name: stale data, or none ever
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_cloud_up{cloud="east"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LBHealthDataStale",cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthDataStale",cluster="b"}', value: 1}

  - name: clusters that are paused, disabled or being made are quiet
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Paused",reason="ClusterPaused"}', values: 1x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="failing"}', values: 3x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Disabled",reason="Restored"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="east",state="Progressing",reason="ClusterProvisioning"}', values: 1x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="c",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="c",status="failing"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: an unreachable cloud is one alert, and hides no other cloud
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cloud_up{cloud="east"}', values: 0x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Unknown",reason="CloudUnreachable"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="west",state="Blocked",reason="WriteFight"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="c"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthCloudFailing"}', value: 1}
          - {labels: '{alertname="LBHealthWriteFight",cluster="c"}', value: 1}

  - name: a problem that most clusters share is one alert, and hides no other problem
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cloud_up{cloud="east"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Fallback",reason="FailedOpen"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Fallback",reason="FailedOpen"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="east",state="Fallback",reason="FailedOpen"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="c"}', values: 0+60x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="d",cloud="east",state="Tuned",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="d"}', values: 0+60x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="d",status="healthy"}', values: 0x30}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="d",status="failing"}', values: 3x30}
    promql_expr_test:
      - expr: count by (alertname, cluster, problem, severity) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LBHealthCloudFailing",problem="FailedOpen",severity="warning"}', value: 1}
          - {labels: '{alertname="LBHealthPoolEmpty",cluster="d",problem="PoolEmpty",severity="critical"}', value: 1}

  - name: clusters with no known cloud share none
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="",state="Unknown",reason="BadCredentials"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="",state="Unknown",reason="BadCredentials"}', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="c",cloud="",state="Unknown",reason="BadCredentials"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LBHealthBadCredentials",cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthBadCredentials",cluster="b"}', value: 1}
          - {labels: '{alertname="LBHealthBadCredentials",cluster="c"}', value: 1}

  - name: a shard that guards nothing
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_leader{shard="sound",pod="leader"}', values: 1x30}
      - {series: 'lbhealth_synced{shard="sound",pod="leader"}', values: 1x30}
      - {series: 'lbhealth_leader{shard="sound",pod="standby"}', values: 0x30}
      - {series: 'lbhealth_synced{shard="sound",pod="standby"}', values: 0x30}
      - {series: 'lbhealth_leader{shard="no-lease",pod="a"}', values: 0x30}
      - {series: 'lbhealth_synced{shard="no-lease",pod="a"}', values: 1x30}
      - {series: 'lbhealth_leader{shard="no-list",pod="b"}', values: 1x30}
      - {series: 'lbhealth_synced{shard="no-list",pod="b"}', values: 0x30}
      - {series: 'lbhealth_leader{shard="gone",pod="c"}', values: 1 stale}
      - {series: 'lbhealth_synced{shard="gone",pod="c"}', values: 1 stale}
      - {series: 'lbhealth_panics_total{pod="leader"}', values: 0x12 1x17}
    promql_expr_test:
      - expr: count by (alertname, shard) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, shard) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LBHealthNotGuarding",shard="no-lease"}', value: 1}
          - {labels: '{alertname="LBHealthNotGuarding",shard="no-list"}', value: 1}
          - {labels: '{alertname="LBHealthNotGuarding",shard="gone"}', value: 1}
          - {labels: '{alertname="LBHealthPanicked"}', value: 1}

  - name: the controller itself
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x9 stale}
      - {series: 'lbhealth_config_last_reload_successful', values: 1 0x8 stale}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="LBHealthConfigRejected"}', value: 1}
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="LBHealthAbsent"}', value: 1}

  - name: an observed cluster with our HTTPS probe, but not one without
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x30}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Observing",reason="InSync"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x30}
      - {series: 'lbhealth_probe_unguarded{namespace="ns",cluster="a"}', values: 1x10 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="b",cloud="east",state="Observing",reason="ChangesNeeded"}', values: 1x30}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="b"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="LBHealthProbeUnguarded",cluster="a"}', value: 1}
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: []

  - name: hardened servers are not ready and not down, until one fails
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x60}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Tuned",reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x60}
      - {series: 'lbhealth_pool_members{namespace="ns",cluster="a",status="failing"}', values: 0x39 1x20}
      - {series: 'lbhealth_member_readiness_unseen{namespace="ns",cluster="a",machine="cp-0"}', values: 1x60}
      - {series: 'lbhealth_member_readiness_unseen{namespace="ns",cluster="a",machine="cp-1"}', values: 1x39 stale}
      - {series: 'lbhealth_member_ready{namespace="ns",cluster="a",machine="cp-1"}', values: _x40 0x20}
    promql_expr_test:
      - expr: ALERTS or machine:lbhealth_member_ready:max
        eval_time: 39m
        exp_samples: []
      - expr: count by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 46m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown",machine="cp-1"}', value: 1}

  - name: a widened probe has failed open, and is not on TCP
    interval: 1m
    input_series:
      - {series: 'lbhealth_build_info', values: 1x60}
      - {series: 'lbhealth_cluster_state{namespace="ns",cluster="a",cloud="east",state="Fallback",reason="ProbeWidened"}', values: 1x60}
      - {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns",cluster="a"}', values: 0+60x60}
      - {series: 'lbhealth_monitor_present{namespace="ns",cluster="a",probe="HTTPS"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="LBHealthFailedOpen",cluster="a"}', value: 1}
