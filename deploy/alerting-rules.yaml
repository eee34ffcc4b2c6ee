# Prometheus alerting rules for dagcue. Each is explained in docs/metrics.md.
# Every replica reports the whole installation, so replicas are merged with max and never summed.
groups:
  - name: dagcue
    rules:
      - alert: DagcueDown
        expr: max by (job) (up{job="dagcue"}) == 0 or absent(up{job="dagcue"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No dagcue replica answers
          description: dagcue or its database is down, or the scrape's token is refused. Look at /readyz.

      - alert: DagcueWorkerDead
        expr: max by (job) (dagcue_worker_heartbeat_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No dagcue worker is running
          description: Events are still stored, but nothing is launched and dagcue sends no alert of its own.

      - alert: DagcueWorkOverdue
        expr: max by (job, work) (dagcue_overdue_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "dagcue's {{ $labels.work }} work is {{ $value | humanizeDuration }} late"
          description: Look for task_failed in the log. If there is none, add a worker.

      - alert: DagcueCannotLaunch
        expr: max by (job) (dagcue_open_decisions{state="ready", reason="airflow_unavailable"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} decisions are waiting for Airflow to answer"
          description: The reason of each one in GET /v1/decisions?state=ready names the cause.

      - alert: DagcueAirflowErrors
        expr: >
          max by (job, airflow) (rate(dagcue_airflow_errors_total[10m]))
          / max by (job, airflow) (rate(dagcue_airflow_call_seconds_count[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to Airflow {{ $labels.airflow }} fail"
          description: Launches and run states are late. Run dagcue doctor.

      - alert: DagcueSourceErrors
        expr: >
          max by (job, source) (rate(dagcue_source_errors_total[15m]))
          / max by (job, source) (rate(dagcue_source_call_seconds_count[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reads of {{ $labels.source }} fail"
          description: Its decisions wait as condition_unknown, and each names the cause.

      - alert: DagcueQueueFailing
        expr: max by (job, queue) (dagcue_queue_failing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The queue {{ $labels.queue }} cannot be read"
          description: Its messages wait in the broker until that expires them. Run dagcue queues for the cause.

      - alert: DagcueQueueBehind
        expr: max by (job, queue) (min_over_time(dagcue_queue_lag[15m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} stays at least {{ $value }} messages behind"
          description: Consumption slows while routing is behind. Look at the Connections page, or add a worker.

      - alert: DagcueDeadLetters
        expr: max by (job, queue) (dagcue_queue_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} has {{ $value }} dead letters"
          description: Run dagcue dead-letters list {{ $labels.queue }}, and then replay or discard them.

      - alert: DagcueDeadLettersDropped
        expr: max by (job, queue) (increase(dagcue_queue_dropped_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The queue {{ $labels.queue }} is at its limit of dead letters, and the oldest are being lost"
          description: Most likely its format is wrong. Mend that, restart, and replay the dead letters.

      - alert: DagcueAlertsUndelivered
        expr: max by (job) (dagcue_alert_backlog_age_seconds) > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An alert of dagcue's has been undelivered for {{ $value | humanizeDuration }}"
          description: A channel is failing. GET /v1/alerts shows its last error.

      - alert: DagcueAirflowLeftOnHold
        expr: max by (job, airflow) (dagcue_airflow_held) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Launches on Airflow {{ $labels.airflow }} have been on hold for four hours"
          description: If the maintenance is over, POST /v1/airflow/{{ $labels.airflow }}/release.
