# Prometheus alerting rules for covaudit. They expect a scrape job called "covaudit".
groups:
  - name: covaudit
    rules:
      # The first four say that the monitoring itself has stopped, which covaudit cannot report.
      - alert: CovauditDown
        expr: up{job="covaudit"} == 0 or absent(up{job="covaudit"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: covaudit does not answer, cannot reach its store, or refuses the token.
      - alert: CovauditCheckOverdue
        expr: time() - covaudit_last_check_timestamp_seconds > 3600
        labels: {severity: critical}
        annotations:
          summary: No check has finished in the last hour.
      - alert: CovauditCheckProblems
        expr: covaudit_last_check_problems > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A source, a follow-up step or a delivery keeps failing.
      - alert: CovauditDeliveryFailing
        expr: covaudit_failed_deliveries > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} does not take its notifications."
      # These repeat covaudit's own alerts, for teams that page through Alertmanager alone.
      - alert: CovauditCoverageDropped
        expr: covaudit_track_state{state="alert"} or covaudit_pool_state{state="alert"}
        labels: {severity: warning}
        annotations:
          summary: "Coverage has dropped for {{ or $labels.series $labels.pool }}."
      # One alert for all tracks, since one dead feed makes many of them stale.
      - alert: CovauditDataOverdue
        expr: sum by (job) (covaudit_track_stale) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tracks with overdue forecasts or actuals: {{ $value }}."
