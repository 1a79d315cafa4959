groups:
  - name: skysweep
    rules:
      - alert: SkysweepDown
        expr: up{job="skysweep"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The map, or its Redis, does not answer. Look at the logs in the data folder.

      - alert: DronesUnwatched
        expr: skysweep_unowned_partitions > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Some drones have no ingest actor, so their video waits. Run `skysweep status`.

      - alert: DiskFilling
        expr: predict_linear(skysweep_disk_free_bytes[30m], 2 * 3600) < 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: At this rate the disk is full within two hours. Free some, or lower log.retention_hours.

      - alert: VideoExpiringUnanalysed
        expr: skysweep_deferred_expires_in_seconds < 3600
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Video that nobody has analysed leaves the log within an hour. Add nodes.

      - alert: VideoLost
        expr: increase(skysweep_lost_seconds_total[10m]) > 10
        labels: { severity: warning }
        annotations:
          summary: Video of {{ $labels.drone }} can no longer be analysed. Fly its gaps again.

      - alert: MapBehind
        expr: >-
          histogram_quantile(0.95, sum by (le) (rate(skysweep_latency_seconds_bucket{kind="arrival"}[2m]))) > 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Live frames take over 5 s from the log to the map. Add nodes.

      - alert: BacklogGrowing
        expr: sum(skysweep_drone_deferred_seconds) > 300 and sum(deriv(skysweep_drone_deferred_seconds[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Ground is flown faster than it is analysed. Add nodes.

      - alert: DroneErrors
        expr: increase(skysweep_errors_total[5m]) > 10
        labels: { severity: warning }
        annotations:
          summary: Much of what {{ $labels.drone }} sends cannot be used. `skysweep status` gives the cause.

      - alert: SkysweepAlarm # Those that the rules above do not tell of.
        expr: skysweep_alarm{name!~"unowned|overload|expiry|lost"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Skysweep has raised its alarm {{ $labels.name }}. `skysweep status` explains it.
