# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: chirograph
    rules:
      - alert: ChirographSealingHalted
        expr: max(chirograph_sealing_halted) == 1
        labels: { severity: page }
        annotations:
          summary: The database does not extend the last checkpoint signed. Nothing is being sealed.

      - alert: ChirographDatabaseDown
        expr: min(chirograph_database_up) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A process cannot reach PostgreSQL, and answers 503.

      - alert: ChirographRedisDown
        expr: min(chirograph_redis_up) == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A process cannot reach Redis. Records are still filed, but the jobs wait.

      - alert: ChirographSealingLate
        expr: max(chirograph_backlog_oldest_seconds{step="seal"}) > 600
        labels: { severity: page }
        annotations:
          summary: A filing has waited ten minutes for its place in the log.

      - alert: ChirographStampingLate
        expr: max(chirograph_backlog_oldest_seconds{step="stamp"}) > 1800
        labels: { severity: page }
        annotations:
          summary: No calendar has taken a batch for half an hour.

      - alert: ChirographAnchoringLate
        expr: max(chirograph_backlog_oldest_seconds{step="upgrade"}) > 86400
        labels: { severity: ticket }
        annotations:
          summary: A stamped batch has had no block for a day.

      - alert: ChirographSourceDown
        expr: max by (source) (chirograph_source_up) == 0
        for: 2h
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.source }} has failed for two hours."

      - alert: ChirographWrongAttestation
        expr: increase(chirograph_wrong_attestations_total[1h]) > 0
        labels: { severity: ticket }
        annotations:
          summary: A calendar named a block that does not hold its proof. The claim was dropped.

      - alert: ChirographIntakeSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(chirograph_intake_seconds_bucket[10m]))) > 6
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: One POST in a hundred takes longer than a key fetch may.
