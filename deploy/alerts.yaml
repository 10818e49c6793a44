# Alerts for an endless job. They expect Prometheus to scrape every process, under one `job` label for each stream job.
groups:
  - name: stream-dsl
    rules:
      # The second half finds a job that was there within the last day, even if discovery has dropped its processes.
      - alert: StreamJobDown
        expr: >
          min by (job) (stream_dsl_healthy) == 0
          or (max by (job) (max_over_time(stream_dsl_healthy[1d])) unless max by (job) (stream_dsl_healthy))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} does not run, or its checkpoints fail. /health says why."

      # The time is 0 until a run has its first, so `for` must be longer than the checkpoint interval.
      - alert: StreamJobHasNoRecentCheckpoint
        expr: time() - max by (job) (stream_dsl_last_checkpoint_timestamp_seconds) > 600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no recent checkpoint, so it commits nothing."

      - alert: StreamJobFallsBehind
        expr: >
          sum by (job, stage) (stream_dsl_lag_records) > 10000
          and sum by (job, stage) (stream_dsl_lag_records) > sum by (job, stage) (stream_dsl_lag_records offset 5m)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stage }} of {{ $labels.job }} has more and more to read."

      # It goes by movement and not by lag, so that reading old records does not set it off.
      - alert: StreamJobEventTimeStands
        expr: >
          min by (job, stage) (
            changes(stream_dsl_watermark_timestamp_seconds[5m])
            unless stream_dsl_idle == 1 unless stream_dsl_ended == 1
          ) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Event time stands still at {{ $labels.stage }} of {{ $labels.job }}, so windows and timers wait."
