# promtool test rules alerts_test.yml
# Each alert is silent at first, then fires for one pipeline or relay and not for the sound ones.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'replicatord_build_info{pipeline="gone"}', values: 1 1 stale}
      - {series: 'replicatord_role{pipeline="gone", role="leader"}', values: 1 1 stale}
      - {series: 'replicatord_build_info{pipeline="sound"}', values: 1x20}
      - {series: 'replicatord_role{pipeline="sound", role="leader"}', values: 1x20}
      - {series: 'replicatord_build_info{pipeline="held"}', values: 1x20}
      - {series: 'replicatord_role{pipeline="held", role="leader"}', values: 0x20}
      - {series: 'replicatord_state{pipeline="held", state="paused"}', values: 1x20}
      - {series: 'replicatord_state{pipeline="gone", state="finished"}', values: 0 0 stale}
      - {series: 'replicatord_build_info{pipeline="switching"}', values: 1x20}
      - {series: 'replicatord_state{pipeline="switching", state="switching"}', values: 1x20}
      - {series: 'replicatord_build_info{pipeline="finished"}', values: 1x20}
      - {series: 'replicatord_state{pipeline="finished", instance="left early", state="finished"}', values: 0 stale}
      - {series: 'replicatord_state{pipeline="finished", instance="running", state="finished"}', values: 0 1x19}
      - {series: 'replicatord_build_info{pipeline="retired"}', values: 1 1 stale}
      - {series: 'replicatord_state{pipeline="retired", state="finished"}', values: 0 1 stale}
      - {series: 'replicatord_build_info{pipeline="reused"}', values: 1x20}
      - {series: 'replicatord_state{pipeline="reused", instance="old", state="finished"}', values: 1 stale}
      - {series: 'replicatord_state{pipeline="reused", instance="new", state="finished"}', values: _ _ 0x18}
    promql_expr_test:
      - expr: &noleader sum by (pipeline) (ALERTS{alertname="ReplicatordNoLeader", alertstate="firing"})
        eval_time: 3m
      - {expr: *noleader, eval_time: 5m, exp_samples: [{labels: '{pipeline="gone"}', value: 1}, {labels: '{pipeline="reused"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_standbys{pipeline="alone"}', values: 0x20}
      - {series: 'replicatord_role{pipeline="alone", role="leader"}', values: 1x20}
      - {series: 'replicatord_standbys{pipeline="sound"}', values: 1x20}
      - {series: 'replicatord_role{pipeline="sound", role="leader"}', values: 1x20}
    promql_expr_test:
      - expr: &nostandby sum by (pipeline) (ALERTS{alertname="ReplicatordNoStandby", alertstate="firing"})
        eval_time: 14m
      - {expr: *nostandby, eval_time: 16m, exp_samples: [{labels: '{pipeline="alone"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_lag_seconds{pipeline="late"}', values: 61+10x20}
      - {series: 'replicatord_lag_seconds{pipeline="sound"}', values: 0 900 300 0x17}
    promql_expr_test:
      - expr: &lag sum by (pipeline) (ALERTS{alertname="ReplicatordLag", alertstate="firing"})
        eval_time: 9m
      - {expr: *lag, eval_time: 11m, exp_samples: [{labels: '{pipeline="late"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_state{pipeline="stuck", state="blocked"}', values: 0 0 1x18}
      - {series: 'replicatord_state{pipeline="sound", state="following"}', values: 1x20}
      - {series: 'replicatord_state{pipeline="sound", state="blocked"}', values: 0x20}
      - {series: 'replicatord_state{pipeline="breached", state="blocked"}', values: 1x20}
      - {series: 'replicatord_fence_breached{pipeline="breached"}', values: 1x20}
      - {series: 'replicatord_fence_breached{pipeline="stuck"}', values: 0x20}
    promql_expr_test:
      - expr: &blocked sum by (pipeline) (ALERTS{alertname="ReplicatordBlocked", alertstate="firing"})
        eval_time: 2m
      - {expr: *blocked, eval_time: 4m, exp_samples: [{labels: '{pipeline="stuck"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_tables{pipeline="marred", state="quarantined"}', values: 0 0 1x18}
      - {series: 'replicatord_tables{pipeline="sound", state="live"}', values: 9x20}
      - {series: 'replicatord_tables{pipeline="sound", state="quarantined"}', values: 0x20}
    promql_expr_test:
      - expr: &tablequarantined sum by (pipeline) (ALERTS{alertname="ReplicatordTableQuarantined", alertstate="firing"})
        eval_time: 2m
      - {expr: *tablequarantined, eval_time: 4m, exp_samples: [{labels: '{pipeline="marred"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_tables_in_doubt{pipeline="unsure", reason="source_crash"}', values: 2x70}
      - {series: 'replicatord_tables_in_doubt{pipeline="sound", reason="source_crash"}', values: 2x30 0x40}
    promql_expr_test:
      - expr: &tableindoubt sum by (pipeline) (ALERTS{alertname="ReplicatordTableInDoubt", alertstate="firing"})
        eval_time: 59m
      - {expr: *tableindoubt, eval_time: 61m, exp_samples: [{labels: '{pipeline="unsure"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_replay_lag_seconds{pipeline="late"}', values: 1700+60x20}
      - {series: 'replicatord_binlog_headroom_seconds{pipeline="late"}', values: 1900-60x20}
      - {series: 'replicatord_replay_lag_seconds{pipeline="sound"}', values: 1700+60x20}
      - {series: 'replicatord_binlog_headroom_seconds{pipeline="sound"}', values: 600000x20}
    promql_expr_test:
      - expr: &retentionrunningout sum by (pipeline) (ALERTS{alertname="ReplicatordRetentionRunningOut", alertstate="firing"})
        eval_time: 6m
      - {expr: *retentionrunningout, eval_time: 8m, exp_samples: [{labels: '{pipeline="late"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_verify_differences{pipeline="wrong"}', values: 0 0 3x18}
      - {series: 'replicatord_verify_differences{pipeline="sound"}', values: 0x20}
    promql_expr_test:
      - expr: &drift sum by (pipeline) (ALERTS{alertname="ReplicatordDrift", alertstate="firing"})
        eval_time: 1m
      - {expr: *drift, eval_time: 3m, exp_samples: [{labels: '{pipeline="wrong"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_verify_uncompared_tables{pipeline="unseen"}', values: 0 0 3x18}
      - {series: 'replicatord_verify_uncompared_tables{pipeline="sound"}', values: 0x20}
    promql_expr_test:
      - expr: &unverified sum by (pipeline) (ALERTS{alertname="ReplicatordUnverified", alertstate="firing"})
        eval_time: 1m
      - {expr: *unverified, eval_time: 3m, exp_samples: [{labels: '{pipeline="unseen"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_config_last_reload_successful{pipeline="refused", instance="a"}', values: 1 1 0x18}
      - {series: 'replicatord_config_last_reload_successful{pipeline="refused", instance="b"}', values: 1x20}
      - {series: 'replicatord_config_last_reload_successful{pipeline="sound"}', values: 1 0 0 1x17}
    promql_expr_test:
      - expr: &reloadrefused sum by (pipeline) (ALERTS{alertname="ReplicatordReloadRefused", alertstate="firing"})
        eval_time: 6m
      - {expr: *reloadrefused, eval_time: 8m, exp_samples: [{labels: '{pipeline="refused"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_cutover_phase{pipeline="stuck", phase="begun"}', values: 0 0 1 0x17}
      - {series: 'replicatord_cutover_phase{pipeline="stuck", phase="undoing"}', values: 0 0 0 1x17}
      - {series: 'replicatord_cutover_phase{pipeline="sound", phase="begun"}', values: 0 0 1 0x17}
    promql_expr_test:
      - expr: &switchstuck sum by (pipeline) (ALERTS{alertname="ReplicatordSwitchStuck", alertstate="firing"})
        eval_time: 2m
      - {expr: *switchstuck, eval_time: 3m, exp_samples: [{labels: '{pipeline="stuck"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_cutover_hook_failed{pipeline="unmoved"}', values: _ _ 1x70}
      - {series: 'replicatord_cutover_timestamp_seconds{pipeline="unmoved"}', values: _ _ 120x70}
      - {series: 'replicatord_cutover_hook_failed{pipeline="sound"}', values: _ _ 0x70}
      - {series: 'replicatord_cutover_timestamp_seconds{pipeline="sound"}', values: _ _ 120x70}
    promql_expr_test:
      - expr: &hookfailed sum by (pipeline) (ALERTS{alertname="ReplicatordHookFailed", alertstate="firing"})
        eval_time: 1m
      - {expr: *hookfailed, eval_time: 3m, exp_samples: [{labels: '{pipeline="unmoved"}', value: 1}]}
      - {expr: *hookfailed, eval_time: 65m}
  - interval: 1m
    input_series:
      - {series: 'replicatord_fence_restored_timestamp_seconds{pipeline="restarted"}', values: _ _ 120x70}
      - {series: 'replicatord_fence_restores{pipeline="sound"}', values: 0x70}
    promql_expr_test:
      - expr: &fencelost sum by (pipeline) (ALERTS{alertname="ReplicatordFenceLost", alertstate="firing"})
        eval_time: 1m
      - {expr: *fencelost, eval_time: 3m, exp_samples: [{labels: '{pipeline="restarted"}', value: 1}]}
      - {expr: *fencelost, eval_time: 65m}
  - interval: 1m
    input_series:
      - {series: 'replicatord_fence_breached{pipeline="way back"}', values: 0 0 1x18}
      - {series: 'replicatord_state{pipeline="way back", state="blocked"}', values: 0 0 1x18}
      - {series: 'replicatord_fence_breached{pipeline="finished"}', values: 0 0 1x18}
      - {series: 'replicatord_state{pipeline="finished", state="finished"}', values: 1x20}
      - {series: 'replicatord_fence_breached{pipeline="sound"}', values: 0x20}
    promql_expr_test:
      - expr: &fencebreached sum by (pipeline) (ALERTS{alertname="ReplicatordFenceBreached", alertstate="firing"})
        eval_time: 1m
      - {expr: *fencebreached, eval_time: 2m, exp_samples: [{labels: '{pipeline="way back"}', value: 1}, {labels: '{pipeline="finished"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_fence_watched{pipeline="cut off"}', values: 1 1 0x18}
      - {series: 'replicatord_fence_watched{pipeline="sound", instance="a"}', values: 0x20}
      - {series: 'replicatord_fence_watched{pipeline="sound", instance="b"}', values: 1x20}
    promql_expr_test:
      - expr: &fenceunwatched sum by (pipeline) (ALERTS{alertname="ReplicatordFenceUnwatched", alertstate="firing"})
        eval_time: 6m
      - {expr: *fenceunwatched, eval_time: 8m, exp_samples: [{labels: '{pipeline="cut off"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_build_info{instance="gone"}', values: 1 1 stale}
      - {series: 'replicatord_relay_build_info{instance="upgraded", version="1"}', values: 1 1 stale}
      - {series: 'replicatord_relay_build_info{instance="upgraded", version="2"}', values: _ _ _ 1x17}
    promql_expr_test:
      - expr: &relaydown sum by (instance) (ALERTS{alertname="ReplicatordRelayDown", alertstate="firing"})
        eval_time: 3m
      - {expr: *relaydown, eval_time: 5m, exp_samples: [{labels: '{instance="gone"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_staleness_seconds{instance="cut off"}', values: 61+60x20}
      - {series: 'replicatord_relay_files{instance="empty"}', values: 0x20}
      - {series: 'replicatord_relay_staleness_seconds{instance="sound"}', values: 0 200 100 0x17}
      - {series: 'replicatord_relay_files{instance="sound"}', values: 0 1x19}
    promql_expr_test:
      - expr: &relaystale sum by (instance) (ALERTS{alertname="ReplicatordRelayStale", alertstate="firing"})
        eval_time: 4m
      - {expr: *relaystale, eval_time: 6m, exp_samples: [{labels: '{instance="cut off"}', value: 1}, {labels: '{instance="empty"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_state{instance="stuck", state="blocked"}', values: 0 0 1x18}
      - {series: 'replicatord_relay_error{instance="stuck", code="access_denied"}', values: _ _ 1x18}
      - {series: 'replicatord_relay_state{instance="full", state="blocked"}', values: 1x20}
      - {series: 'replicatord_relay_error{instance="full", code="relay_full"}', values: 1x20}
      - {series: 'replicatord_relay_state{instance="sound", state="blocked"}', values: 0x20}
      - {series: 'replicatord_relay_state{instance="sound", state="retrying"}', values: 1x20}
    promql_expr_test:
      - expr: &relayblocked sum by (instance) (ALERTS{alertname="ReplicatordRelayBlocked", alertstate="firing"})
        eval_time: 3m
      - {expr: *relayblocked, eval_time: 5m, exp_samples: [{labels: '{instance="stuck"}', value: 1}]}
  - interval: 15s
    input_series:
      - {series: 'replicatord_relay_error{instance="full", code="relay_full"}', values: 1 1 1 stale 1 1 1 stale 1x30}
      - {series: 'replicatord_relay_error{instance="cut off", code="connection_failed"}', values: 1x40}
    promql_expr_test:
      - expr: &relayfull sum by (instance) (ALERTS{alertname="ReplicatordRelayFull", alertstate="firing"})
        eval_time: 105s
      - {expr: *relayfull, eval_time: 135s, exp_samples: [{labels: '{instance="full"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_reader_risk{reader="late", risk="threatened"}', values: 0 0 1x18}
      - {series: 'replicatord_relay_reader_risk{reader="sound", risk="threatened"}', values: 0x20}
      - {series: 'replicatord_relay_reader_risk{reader="sound", risk="safe"}', values: 1x20}
    promql_expr_test:
      - expr: &relayreaderthreatened sum by (reader) (ALERTS{alertname="ReplicatordRelayReaderThreatened", alertstate="firing"})
        eval_time: 2m
      - {expr: *relayreaderthreatened, eval_time: 4m, exp_samples: [{labels: '{reader="late"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_reader_risk{reader="lost", risk="purged"}', values: 0 0 1x18}
      - {series: 'replicatord_relay_reader_risk{reader="late", risk="purged"}', values: 0x20}
      - {series: 'replicatord_relay_reader_risk{reader="late", risk="threatened"}', values: 1x20}
    promql_expr_test:
      - expr: &relayreaderpurged sum by (reader) (ALERTS{alertname="ReplicatordRelayReaderPurged", alertstate="firing"})
        eval_time: 2m
      - {expr: *relayreaderpurged, eval_time: 4m, exp_samples: [{labels: '{reader="lost"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_damaged_files{instance="marred", state="lost"}', values: 0 0 1x70}
      - {series: 'replicatord_relay_damages_total{instance="mended"}', values: 0 0 1x70}
      - {series: 'replicatord_relay_damaged_files{instance="sound", state="lost"}', values: 0x70}
      - {series: 'replicatord_relay_damages_total{instance="sound"}', values: 0x70}
    promql_expr_test:
      - expr: &relaydamaged sum by (instance) (ALERTS{alertname="ReplicatordRelayDamaged", alertstate="firing"})
        eval_time: 1m
      - {expr: *relaydamaged, eval_time: 3m, exp_samples: [{labels: '{instance="marred"}', value: 1}, {labels: '{instance="mended"}', value: 1}]}
      - {expr: *relaydamaged, eval_time: 65m, exp_samples: [{labels: '{instance="marred"}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_last_gap_timestamp_seconds{instance="torn"}', values: _ _ 120x70}
      - {series: 'replicatord_relay_gaps_total{instance="sound"}', values: 0x70}
    promql_expr_test:
      - expr: &relaygap sum by (instance) (ALERTS{alertname="ReplicatordRelayGap", alertstate="firing"})
        eval_time: 1m
      - {expr: *relaygap, eval_time: 3m, exp_samples: [{labels: '{instance="torn"}', value: 1}]}
      - {expr: *relaygap, eval_time: 65m}
  # A sound relay and a sound pipeline in one job raise none of each other's alerts.
  - interval: 1m
    input_series:
      - {series: 'replicatord_relay_build_info{instance="relay"}', values: 1x20}
      - {series: 'replicatord_relay_state{instance="relay", state="following"}', values: 1x20}
      - {series: 'replicatord_relay_files{instance="relay"}', values: 3x20}
      - {series: 'replicatord_build_info{instance="leader", pipeline="sound"}', values: 1x20}
      - {series: 'replicatord_role{instance="leader", pipeline="sound", role="leader"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m}
