rule_files: [chart/files/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a cluster at rest raises nothing
    interval: 1m
    input_series:
      - &running {series: lbhealth_build_info, values: 1x120}
      - &readLately {series: 'lbhealth_last_observation_timestamp_seconds{namespace="ns", cluster="a"}', values: 0+60x120}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="up"}', values: 1x60}
      - {series: 'lbhealth_member_ready{namespace="ns", cluster="a", machine="m0"}', values: 1x60}
      - {series: 'lbhealth_monitor_present{namespace="ns", cluster="a", probe="HTTPS"}', values: 1x60}
      - {series: 'lbhealth_endpoint_failed_seconds_total{namespace="ns", cluster="a"}', values: 0x9 20x50}
    promql_expr_test:
      - expr: &firing count by (alertname, cluster, machine, cloud, shard) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 50m
        exp_samples: []

  - name: nothing resolves as a night gets worse, and all does when it ends
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x9 stale _x19 1x20}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Fallback", reason="ProbeWidened"}', values: _x10 1x4 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Unknown", reason="CloudUnreachable"}', values: _x15 1x14 stale}
      - {series: 'lbhealth_cloud_up{cloud="c"}', values: 1x14 0x14 1x20}
      - {series: 'lbhealth_member_ready{namespace="ns", cluster="a", machine="m0"}', values: 1 0x18 stale _x9 1x20}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="degraded", cause="etcd"}', values: 1x9 stale}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="down", cause="etcd"}', values: _x10 1x9 stale}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="unknown"}', values: _x20 1x9 stale}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="up"}', values: _x30 1x20}
      - {series: 'lbhealth_api_down_seconds{namespace="ns", cluster="a"}', values: _x10 20+60x9 stale}
      - {series: 'lbhealth_endpoint_failed_seconds_total{namespace="ns", cluster="a"}', values: 0x9 20+60x9 560x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="m0"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="m0"}', value: 1}
          - {labels: '{alertname="LBHealthAPIDown", cluster="a"}', value: 1}
      - expr: *firing
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="m0"}', value: 1}
          - {labels: '{alertname="LBHealthAPIDown", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthErrorBudgetBurn", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthFailedOpen", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthCloudFailing", cloud="c"}', value: 1}
      - expr: *firing
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="m0"}', value: 1}
          - {labels: '{alertname="LBHealthAPIDown", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthErrorBudgetBurn", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthFailedOpen", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthCloudFailing", cloud="c"}', value: 1}
      - expr: *firing
        eval_time: 31m
        exp_samples: []
    alert_rule_test:
      - alertname: LBHealthAPIDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, cluster: a}
            exp_annotations:
              summary: No API server of ns/a is ready, or none can be reached.
              description: No new connection to the API is served. The cause is "etcd". Run `lbhealth status a -n ns`.
              runbook_url: https://github.com/lbhealth/lbhealth/blob/main/docs/reference/alerts.md#lbhealthapidown

  - name: nor when lbhealth itself goes, though the alerts of a deleted cluster do
    interval: 1m
    input_series:
      - {series: lbhealth_build_info, values: 1x19 stale}
      - {series: 'lbhealth_leader{shard="s"}', values: 1x19 stale}
      - {series: 'lbhealth_synced{shard="s"}', values: 1x19 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Blocked", reason="RollbackFailed"}', values: 1x19 stale}
      - {series: 'lbhealth_api_down_seconds{namespace="ns", cluster="a"}', values: 20x19 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="b", cloud="c", state="Blocked", reason="RollbackFailed"}', values: 1x4 stale}
      - {series: 'lbhealth_api_down_seconds{namespace="ns", cluster="b"}', values: 20x4 stale}
      - {series: 'lbhealth_cloud_up{cloud="c"}', values: 0x19 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m30s
        exp_samples:
          - {labels: '{alertname="LBHealthAPIDown", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthUndoFailed", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthAPIDown", cluster="b"}', value: 1}
          - {labels: '{alertname="LBHealthUndoFailed", cluster="b"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LBHealthAPIDown", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthUndoFailed", cluster="a"}', value: 1}
          - {labels: '{alertname="LBHealthNotGuarding", shard="s"}', value: 1}

  - name: a short stall of etcd pages nobody
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x9}
      - {series: 'lbhealth_api_down_seconds{namespace="ns", cluster="a"}', values: _ 9 stale}
      - {series: 'lbhealth_api_state{namespace="ns", cluster="a", state="down", cause="etcd"}', values: _ 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 1m30s
        exp_samples: []

  - name: one sick server that stays in rotation burns the budget
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Observing", reason="ChangesNeeded"}', values: 1x60}
      - {series: 'lbhealth_endpoint_failed_seconds_total{namespace="ns", cluster="a"}', values: 0x9 0+20x9 180x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LBHealthErrorBudgetBurn", cluster="a"}', value: 1}
      - expr: *firing
        eval_time: 26m
        exp_samples: []

  - name: a Machine that is joining gets longer
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_member_ready{namespace="ns", cluster="a", machine="new"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="new"}', value: 1}

  - name: a hardened server that stops answering does not
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_member_readiness_unseen{namespace="ns", cluster="a", machine="m0"}', values: 1x4 stale}
      - {series: 'lbhealth_member_ready{namespace="ns", cluster="a", machine="m0"}', values: _x5 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a", machine="m0"}', value: 1}

  - name: with the watch off, Octavia tells of a member
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_pool_members{namespace="ns", cluster="a", status="failing"}', values: 0x4 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="LBHealthMemberDown", cluster="a"}', value: 1}

  - name: a cluster that had HTTPS stays reported through the retries, until it has it again
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x4 stale _x54 1x9}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Fallback", reason="AnonymousDenied"}', values: _x5 1x24 stale _x4 1x24 stale}
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Progressing", reason="Changing"}', values: _x30 1x4 stale}
      - {series: 'lbhealth_monitor_present{namespace="ns", cluster="a", probe="HTTPS"}', values: 1x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="LBHealthFailedOpen", cluster="a"}', value: 1}
      - expr: *firing
        eval_time: 33m
        exp_samples:
          - {labels: '{alertname="LBHealthFailedOpen", cluster="a"}', value: 1}
      - expr: *firing
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="LBHealthFailedOpen", cluster="a"}', value: 1}
      - expr: *firing
        eval_time: 61m
        exp_samples: []

  - name: one that never had it raises nothing
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Fallback", reason="EndpointUnreachable"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 50m
        exp_samples: []

  - name: stray traffic needs a repair
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_stray_members{namespace="ns", cluster="a"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="LBHealthLoadBalancerBroken", cluster="a"}', value: 1}

  - name: a missing monitor needs a repair
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_monitor_present{namespace="ns", cluster="a", probe="none"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="LBHealthLoadBalancerBroken", cluster="a"}', value: 1}

  - name: a Machine without a member needs a repair
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_membership_mismatches{namespace="ns", cluster="a"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="LBHealthLoadBalancerBroken", cluster="a"}', value: 1}

  - name: a probe that nothing guards
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="a", cloud="c", state="Observing", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_probe_unguarded{namespace="ns", cluster="a"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="LBHealthBlocked", cluster="a"}', value: 1}

  - name: a cluster that is not read, on a cloud that answers
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_cluster_state{namespace="ns", cluster="b", cloud="c", state="Tuned", reason="InSync"}', values: 1x60}
      - {series: 'lbhealth_cloud_up{cloud="c"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="LBHealthBlocked", cluster="b"}', value: 1}

  - name: a rejected config
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_config_last_reload_successful', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="LBHealthControllerError"}', value: 1}

  - name: a panic
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_panics_total', values: 0 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="LBHealthControllerError"}', value: 1}
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: one stall, and later a lasting lack of CPU
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_watch_late_ticks_total', values: 0 80x19 100+50x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - {labels: '{alertname="LBHealthControllerError"}', value: 1}

  - name: a standby alone
    interval: 1m
    input_series:
      - *running
      - *readLately
      - {series: 'lbhealth_leader{shard="s"}', values: 0x60}
      - {series: 'lbhealth_synced{shard="s"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="LBHealthNotGuarding", shard="s"}', value: 1}

  - name: no lbhealth was ever scraped
    interval: 1m
    input_series:
      - {series: up, values: 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="LBHealthNotGuarding"}', value: 1}
