# promtool test rules deploy/alerts.test.yaml
# Each case looks at every alert that fires, so it also shows that no other does.
rule_files: [alerts.yaml]

tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - { series: chirograph_database_up, values: 1x200 }
      - { series: chirograph_redis_up, values: 1x200 }
      - { series: chirograph_sealing_halted, values: 0x200 }
      - { series: 'chirograph_problem{part="disk"}', values: 0x200 }
      - { series: 'chirograph_job_failing{name="stamp"}', values: 0x200 }
      - { series: chirograph_log_lines_dropped_total, values: 3x200 }
      - { series: 'chirograph_source_up{source="bitcoin"}', values: 1x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="seal"}', values: 1x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="stamp"}', values: 60x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="upgrade"}', values: 20000x200 }
      - { series: 'chirograph_witness_lag_seconds{witness="w"}', values: 2x200 }
      - { series: 'chirograph_witness_ahead{witness="w"}', values: 0x200 }
      - { series: 'chirograph_intake_seconds_bucket{le="1"}', values: 0+100x200 }
      - { series: 'chirograph_intake_seconds_bucket{le="+Inf"}', values: 0+100x200 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 3h, exp_samples: [] }

  - name: every process dies
    interval: 1m
    input_series:
      - { series: 'chirograph_database_up{instance="a"}', values: 1x5 stale }
      - { series: 'chirograph_database_up{instance="b"}', values: 1x10 stale }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: [{ labels: '{alertname="ChirographDown"}', value: 1 }]

  - name: a calendar fails, and is then removed from the settings
    interval: 1m
    input_series:
      - { series: chirograph_database_up, values: 1x200 }
      - { series: 'chirograph_source_up{source="https://calendar.example"}', values: 0x150 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 1h, exp_samples: [] }
      - {
          expr: *firing,
          eval_time: 140m,
          exp_samples: [{ labels: '{alertname="ChirographSourceDown"}', value: 1 }],
        }
      - { expr: *firing, eval_time: 160m, exp_samples: [] }

  - name: each other rule fires on its own fault
    interval: 1m
    input_series:
      - { series: chirograph_database_up, values: 0x200 }
      - { series: chirograph_redis_up, values: 0x200 }
      - { series: chirograph_sealing_halted, values: 1x200 }
      - { series: 'chirograph_problem{part="disk"}', values: 1x200 }
      - { series: 'chirograph_job_failing{name="stamp"}', values: 1x200 }
      - { series: chirograph_log_lines_dropped_total, values: 0+1x200 }
      - { series: 'chirograph_wrong_attestations_total{source="https://calendar.example"}', values: 0+1x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="seal"}', values: 601x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="stamp"}', values: 1801x200 }
      - { series: 'chirograph_backlog_oldest_seconds{step="upgrade"}', values: 86401x200 }
      - { series: 'chirograph_witness_lag_seconds{witness="w"}', values: 601x200 }
      - { series: 'chirograph_witness_ahead{witness="w"}', values: 1x200 }
      - { series: 'chirograph_intake_seconds_bucket{le="5"}', values: 0+90x200 }
      - { series: 'chirograph_intake_seconds_bucket{le="10"}', values: 0+100x200 }
      - { series: 'chirograph_intake_seconds_bucket{le="+Inf"}', values: 0+100x200 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
        exp_samples:
          - { labels: '{alertname="ChirographCannotWork"}', value: 1 }
          - { labels: '{alertname="ChirographSealingHalted"}', value: 1 }
          - { labels: '{alertname="ChirographDatabaseDown"}', value: 1 }
          - { labels: '{alertname="ChirographRedisDown"}', value: 1 }
          - { labels: '{alertname="ChirographJobFailing"}', value: 1 }
          - { labels: '{alertname="ChirographLogLinesDropped"}', value: 1 }
          - { labels: '{alertname="ChirographSealingLate"}', value: 1 }
          - { labels: '{alertname="ChirographStampingLate"}', value: 1 }
          - { labels: '{alertname="ChirographAnchoringLate"}', value: 1 }
          - { labels: '{alertname="ChirographWrongAttestation"}', value: 1 }
          - { labels: '{alertname="ChirographIntakeSlow"}', value: 1 }
          - { labels: '{alertname="ChirographWitnessLate"}', value: 1 }
          - { labels: '{alertname="ChirographWitnessAhead"}', value: 1 }
