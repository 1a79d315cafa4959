# promtool test rules infra/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a restart raises nothing
    interval: 15s
    input_series:
      - { series: 'up{job="skysweep"}', values: 1 1 0 0 1x20 }
      - { series: skysweep_unowned_partitions, values: 0 0 32 16 0x20 }
      - { series: skysweep_disk_free_bytes, values: 500000000000-10000000x24 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[6m])', eval_time: 6m, exp_samples: [] }
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="skysweep"}', values: 0x30 }
      - { series: skysweep_unowned_partitions, values: 16x30 }
      - { series: skysweep_disk_free_bytes, values: 10000000000-200000000x30 }
      - { series: skysweep_deferred_expires_in_seconds, values: 4000-60x30 }
      - { series: 'skysweep_lost_seconds_total{drone="a"}', values: 0+5x30 }
      - { series: 'skysweep_latency_seconds_bucket{kind="arrival",le="8"}', values: 0+10x30 }
      - { series: 'skysweep_latency_seconds_bucket{kind="arrival",le="+Inf"}', values: 0+60x30 }
      - { series: 'skysweep_drone_deferred_seconds{drone="a"}', values: 0+30x30 }
      - { series: 'skysweep_errors_total{drone="a"}', values: 0+5x30 }
      - { series: 'skysweep_alarm{name="redis_memory"}', values: 1x30 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 25m
        exp_samples: [{ labels: "{}", value: 9 }]
