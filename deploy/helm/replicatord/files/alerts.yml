# Instances count as one pipeline if they share the labels job and pipeline.
groups:
  - name: replicatord
    rules:
      # A pipeline whose instances were all last seen finished has been stopped on purpose.
      - alert: ReplicatordNoLeader
        expr: >-
          group by (job, pipeline) (max_over_time(replicatord_build_info[1d]))
          unless on (job, pipeline) replicatord_role{role="leader"} == 1
          unless on (job, pipeline) replicatord_state{state=~"paused|blocked|switching|finished"} == 1
          unless on (job, pipeline) min by (job, pipeline) (last_over_time(replicatord_state{state="finished"}[1d])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of pipeline {{ $labels.pipeline }} leads.
          runbook: docs/runbook.md#replicatordnoleader
      - alert: ReplicatordNoStandby
        expr: >-
          max by (job, pipeline) (replicatord_standbys) == 0
          and on (job, pipeline) replicatord_role{role="leader"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has no standby that is ready.
          runbook: docs/runbook.md#replicatordnostandby
      - alert: ReplicatordLag
        expr: >-
          max by (job, pipeline) (replicatord_lag_seconds) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind.
          runbook: docs/runbook.md#replicatordlag
      - alert: ReplicatordBlocked
        expr: >-
          max by (job, pipeline) (replicatord_state{state="blocked"}) == 1
          unless on (job, pipeline) replicatord_fence_breached == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is blocked, and needs a person.
          runbook: docs/runbook.md#replicatordblocked
      - alert: ReplicatordTableQuarantined
        expr: >-
          sum by (job, pipeline) (max by (job, pipeline, state) (replicatord_tables{state=~"quarantined|dirty|awaiting_refresh"})) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has {{ $value }} tables that wait for a refresh.
          runbook: docs/runbook.md#replicatordtablequarantined
      - alert: ReplicatordTableInDoubt
        expr: >-
          max by (job, pipeline, reason) (replicatord_tables_in_doubt) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has had tables in doubt for an hour, because of {{ $labels.reason }}.
          runbook: docs/runbook.md#replicatordtableindoubt
      - alert: ReplicatordRetentionRunningOut
        expr: >-
          min by (job, pipeline) (replicatord_binlog_headroom_seconds < replicatord_replay_lag_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source may purge the binlog that pipeline {{ $labels.pipeline }} needs in {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#replicatordretentionrunningout
      - alert: ReplicatordDrift
        expr: >-
          max by (job, pipeline) (replicatord_verify_differences) > 0
        labels: {severity: critical}
        annotations:
          summary: The last verification of pipeline {{ $labels.pipeline }} found {{ $value }} wrong rows.
          runbook: docs/runbook.md#replicatorddrift
      - alert: ReplicatordUnverified
        expr: >-
          max by (job, pipeline) (replicatord_verify_uncompared_tables) > 0
        labels: {severity: warning}
        annotations:
          summary: The last verification of pipeline {{ $labels.pipeline }} did not compare {{ $value }} tables.
          runbook: docs/runbook.md#replicatordunverified
      - alert: ReplicatordReloadRefused
        expr: >-
          min by (job, pipeline) (replicatord_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An instance of pipeline {{ $labels.pipeline }} has refused its new configuration, and runs with the previous one.
          runbook: docs/runbook.md#replicatordreloadrefused
  - name: replicatord-cutover
    rules:
      - alert: ReplicatordSwitchStuck
        expr: >-
          max by (job, pipeline) (replicatord_cutover_phase) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A switch of pipeline {{ $labels.pipeline }} has been under way for a minute, and writes may be stopped.
          runbook: docs/runbook.md#replicatordswitchstuck
      - alert: ReplicatordHookFailed
        expr: >-
          max by (job, pipeline) (replicatord_cutover_hook_failed) == 1
          and time() - max by (job, pipeline) (replicatord_cutover_timestamp_seconds) < 3600
        labels: {severity: critical}
        annotations:
          summary: The hook of pipeline {{ $labels.pipeline }} has failed, so the traffic may not have moved to the new primary.
          runbook: docs/runbook.md#replicatordhookfailed
      - alert: ReplicatordFenceLost
        expr: >-
          time() - max by (job, pipeline) (replicatord_fence_restored_timestamp_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: The old primary of pipeline {{ $labels.pipeline }} had lost its fence, and is read-only again.
          runbook: docs/runbook.md#replicatordfencelost
      - alert: ReplicatordFenceBreached
        expr: >-
          max by (job, pipeline) (replicatord_fence_breached) == 1
        labels: {severity: critical}
        annotations:
          summary: The old primary of pipeline {{ $labels.pipeline }} has taken writes that the primary lacks.
          runbook: docs/runbook.md#replicatordfencebreached
      - alert: ReplicatordFenceUnwatched
        expr: >-
          max by (job, pipeline) (replicatord_fence_watched) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No instance of pipeline {{ $labels.pipeline }} can watch the old primary's fence.
          runbook: docs/runbook.md#replicatordfenceunwatched
  # A relay is known by the labels job and instance, so its instance must stay the same across restarts.
  - name: replicatord-relay
    rules:
      - alert: ReplicatordRelayDown
        expr: >-
          group by (job, instance) (max_over_time(replicatord_relay_build_info[1d]))
          unless on (job, instance) replicatord_relay_build_info
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Relay {{ $labels.instance }} does not answer.
          runbook: docs/runbook.md#replicatordrelaydown
      - alert: ReplicatordRelayStale
        expr: >-
          group by (job, instance) (replicatord_relay_staleness_seconds > 60 or replicatord_relay_files == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Relay {{ $labels.instance }} does not keep up with its source.
          runbook: docs/runbook.md#replicatordrelaystale
      # Each new attempt clears the error for a moment, which must not restart the wait of the next two rules.
      - alert: ReplicatordRelayBlocked
        expr: >-
          group by (job, instance) (max_over_time(replicatord_relay_state{state="blocked"}[1m]) == 1)
          unless on (job, instance) max_over_time(replicatord_relay_error{code="relay_full"}[1m])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Relay {{ $labels.instance }} takes in no binlog, and needs a person.
          runbook: docs/runbook.md#replicatordrelayblocked
      - alert: ReplicatordRelayFull
        expr: >-
          group by (job, instance) (max_over_time(replicatord_relay_error{code="relay_full"}[1m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Relay {{ $labels.instance }} takes in no binlog, because its disk or its size limit has no room.
          runbook: docs/runbook.md#replicatordrelayfull
      - alert: ReplicatordRelayReaderThreatened
        expr: >-
          group by (job, instance, reader) (replicatord_relay_reader_risk{risk="threatened"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Relay {{ $labels.instance }} will soon have to purge binlog that {{ $labels.reader }} needs.
          runbook: docs/runbook.md#replicatordrelayreaderthreatened
      - alert: ReplicatordRelayReaderPurged
        expr: >-
          group by (job, instance, reader) (replicatord_relay_reader_risk{risk="purged"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Relay {{ $labels.instance }} does not have the binlog that {{ $labels.reader }} needs.
          runbook: docs/runbook.md#replicatordrelayreaderpurged
      - alert: ReplicatordRelayDamaged
        expr: >-
          sum by (job, instance) (replicatord_relay_damaged_files) > 0
          or sum by (job, instance) (increase(replicatord_relay_damages_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Relay {{ $labels.instance }} has found damaged files on its disk.
          runbook: docs/runbook.md#replicatordrelaydamaged
      - alert: ReplicatordRelayGap
        expr: >-
          time() - max by (job, instance) (replicatord_relay_last_gap_timestamp_seconds) < 3600
        labels: {severity: critical}
        annotations:
          summary: The source purged binlog before relay {{ $labels.instance }} had fetched it.
          runbook: docs/runbook.md#replicatordrelaygap
