# Alerts for an endless job. They expect Prometheus to scrape every process, under one `job` label for each stream job.
groups:
  - name: stream-dsl
    rules:
      # The second line finds a job that is gone, even if discovery has dropped its processes. The last two find one that
      # keeps failing, which may well be healthy for a while after each start.
      - alert: StreamJobDown
        expr: >
          min by (job) (stream_dsl_healthy) == 0
          or (max by (job) (max_over_time(stream_dsl_healthy[1d])) unless max by (job) (stream_dsl_healthy))
          or min by (job) (stream_dsl_uptime_seconds) < 120
          or max by (job) (changes(stream_dsl_restarts_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} does not run, keeps restarting, or its checkpoints fail."

      # The time is 0 until a run has its first checkpoint, so `for` must be longer than the checkpoint interval.
      # Looking back an hour keeps the alert going while a job that fails is down between its starts.
      - alert: StreamJobHasNoRecentCheckpoint
        expr: time() - max by (job) (max_over_time(stream_dsl_last_checkpoint_timestamp_seconds[1h])) > 600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no recent checkpoint, so it commits nothing."

      # The lag of a source whose thread is stuck stays the same, hence `>=`.
      - alert: StreamJobFallsBehind
        expr: >
          sum by (job, stage) (stream_dsl_lag_records) > 10000
          and sum by (job, stage) (stream_dsl_lag_records) >= sum by (job, stage) (stream_dsl_lag_records offset 5m)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stage }} of {{ $labels.job }} has much to read, and does not catch up."

      # It goes by movement and not by lag, so that reading old records does not set it off.
      - alert: StreamJobEventTimeStands
        expr: >
          min by (job, stage) (
            changes(stream_dsl_awaited_watermark_timestamp_seconds[5m]) and stream_dsl_awaited_watermark_timestamp_seconds
          ) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Event time stands still at {{ $labels.stage }} of {{ $labels.job }}, so windows and timers wait."
