# `promtool test rules deploy/alerts.test.yaml`. Each case has jobs that must set its alert off, and jobs that must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'stream_dsl_healthy{job="fine", instance="a"}', values: 1x20 }
      - { series: 'stream_dsl_healthy{job="restarted", instance="a"}', values: 1x15 0 0 1 1 1 }
      - { series: 'stream_dsl_healthy{job="waiting", instance="a"}', values: 0x20 }
      - { series: 'stream_dsl_healthy{job="waiting", instance="b"}', values: 0x20 }
      - { series: 'stream_dsl_healthy{job="gone", instance="a"}', values: 1 1 stale }
      - { series: 'stream_dsl_uptime_seconds{job="fine", instance="a"}', values: 0+60x20 }
      - { series: 'stream_dsl_uptime_seconds{job="restarted", instance="a"}', values: 0+60x13 10+60x6 }
      - { series: 'stream_dsl_restarts_total{job="restarted", instance="a"}', values: 0x15 1x4 }
      - { series: 'stream_dsl_healthy{job="crashing", instance="a"}', values: 1x9 stale 1 1 stale 1 stale 1 1 }
      - { series: 'stream_dsl_uptime_seconds{job="crashing", instance="a"}', values: 0+60x9 stale 5 65 stale 20 stale 9 69 }
      - { series: 'stream_dsl_healthy{job="restarting", instance="a"}', values: 1x20 }
      - { series: 'stream_dsl_restarts_total{job="restarting", instance="a"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: StreamJobDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { job: waiting, severity: critical }
            exp_annotations: { summary: "waiting does not run, keeps restarting, or its checkpoints fail." }
          - exp_labels: { job: gone, severity: critical }
            exp_annotations: { summary: "gone does not run, keeps restarting, or its checkpoints fail." }
          - exp_labels: { job: crashing, severity: critical }
            exp_annotations: { summary: "crashing does not run, keeps restarting, or its checkpoints fail." }
          - exp_labels: { job: restarting, severity: critical }
            exp_annotations: { summary: "restarting does not run, keeps restarting, or its checkpoints fail." }

  - interval: 1m
    input_series:
      - { series: 'stream_dsl_last_checkpoint_timestamp_seconds{job="fine"}', values: 0+60x30 }
      - { series: 'stream_dsl_last_checkpoint_timestamp_seconds{job="resumed"}', values: 0+60x27 0 0 0 }
      - { series: 'stream_dsl_last_checkpoint_timestamp_seconds{job="never"}', values: 0x30 }
      - { series: 'stream_dsl_last_checkpoint_timestamp_seconds{job="crashing"}', values: 0+60x9 0x15 stale 0 stale 0 0 }
    alert_rule_test:
      - alertname: StreamJobHasNoRecentCheckpoint
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: never, severity: critical }
            exp_annotations: { summary: "never has no recent checkpoint, so it commits nothing." }
          - exp_labels: { job: crashing, severity: critical }
            exp_annotations: { summary: "crashing has no recent checkpoint, so it commits nothing." }

  - interval: 1m
    input_series:
      - { series: 'stream_dsl_lag_records{job="fine", stage="Orders", subtask="0"}', values: 0+10x30 }
      - { series: 'stream_dsl_lag_records{job="catching up", stage="Orders", subtask="0"}', values: 900000-1000x30 }
      - { series: 'stream_dsl_lag_records{job="slow", stage="Orders", subtask="0"}', values: 0+300x30 }
      - { series: 'stream_dsl_lag_records{job="slow", stage="Orders", subtask="1"}', values: 0+300x30 }
      - { series: 'stream_dsl_lag_records{job="stuck", stage="Orders", subtask="0"}', values: 50000x30 }
    alert_rule_test:
      - alertname: StreamJobFallsBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: slow, stage: Orders, severity: warning }
            exp_annotations: { summary: "Orders of slow has much to read, and does not catch up." }
          - exp_labels: { job: stuck, stage: Orders, severity: warning }
            exp_annotations: { summary: "Orders of stuck has much to read, and does not catch up." }

  - interval: 1m
    input_series:
      - { series: 'stream_dsl_awaited_watermark_timestamp_seconds{job="fine", stage="Time"}', values: 0+1x20 }
      - { series: 'stream_dsl_awaited_watermark_timestamp_seconds{job="idle", stage="Time"}', values: 7x17 stale }
      - { series: 'stream_dsl_watermark_timestamp_seconds{job="idle", stage="Window"}', values: 7x20 }
      - { series: 'stream_dsl_awaited_watermark_timestamp_seconds{job="stalled", stage="Time"}', values: 7x20 }
      - { series: 'stream_dsl_awaited_watermark_timestamp_seconds{job="silent", stage="Time"}', values: 0x20 }
    alert_rule_test:
      - alertname: StreamJobEventTimeStands
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: stalled, stage: Time, severity: warning }
            exp_annotations: { summary: "Event time stands still at Time of stalled, so windows and timers wait." }
          - exp_labels: { job: silent, stage: Time, severity: warning }
            exp_annotations: { summary: "Event time stands still at Time of silent, so windows and timers wait." }
