# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: chirograph
    rules:
      # A dead process reports nothing, so none of the other rules could fire.
      - alert: ChirographDown
        expr: absent(chirograph_database_up)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No Chirograph process answers Prometheus.

      - alert: ChirographCannotWork
        expr: max by (part) (chirograph_problem{part=~"disk|signatures|seal_job|workers"}) == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "Records cannot be filed or sealed ({{ $labels.part }}). /readyz and the log say why."

      - alert: ChirographSealingHalted
        expr: max(chirograph_sealing_halted) == 1
        labels: { severity: page }
        annotations:
          summary: The log is halted, because signing could fork it. /readyz says why, and what to run.

      - alert: ChirographDatabaseDown
        expr: min(chirograph_database_up) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A process cannot reach PostgreSQL, and answers 503.

      - alert: ChirographRedisDown
        expr: min(chirograph_redis_up) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A process cannot use Redis. Each worker does every job, and each intake counts the rate limit alone.

      - alert: ChirographJobFailing
        expr: max by (name) (chirograph_job_failing) == 1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "The {{ $labels.name }} job keeps failing. The log says why."

      - alert: ChirographLogLinesDropped
        expr: sum(increase(chirograph_log_lines_dropped_total[10m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A process cannot write to its standard output.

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
        expr: max by (source) (increase(chirograph_wrong_attestations_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A calendar named a block that does not hold its proof. The claim was dropped.

      - alert: ChirographWitnessLate
        expr: max by (witness) (chirograph_witness_lag_seconds) > 600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.witness }} is more than ten minutes behind the log."

      - alert: ChirographWitnessAhead
        expr: max by (witness) (chirograph_witness_ahead) == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.witness }} says that it has seen a larger log than ours. See docs/witnesses.md."

      - alert: ChirographIntakeSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(chirograph_intake_seconds_bucket[10m]))) > 6
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: One POST in a hundred takes longer than a key fetch may.
