# A Prometheus rule file. For the Prometheus Operator, make it the spec of a PrometheusRule.
groups:
  - name: refit
    rules:
      - alert: RefitRolloutHalted
        expr: max by (rollout) (refit_rollout_phase{phase="Halted"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The rollout {{ $labels.rollout }} has halted after failures. Run: refit status {{ $labels.rollout }}"
      - alert: RefitRolloutStalled
        # The reason is left out, because a change of it would start the 15 minutes afresh.
        expr: |
          max by (rollout) (refit_rollout_stalled{reason!~"AwaitingApproval|Held|Leased|NotRequested|After"})
          unless on (rollout) refit_rollout_phase{phase=~"Halted|Aborted|RolledBack"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The rollout {{ $labels.rollout }} cannot go on by itself. Run: refit status {{ $labels.rollout }}"
      - alert: RefitNodeHeldTooLong
        expr: time() - min by (rollout) (refit_rollout_oldest_hold_timestamp_seconds) > 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "An outdated node of {{ $labels.rollout }} has been held for more than 14 days. Run: refit status {{ $labels.rollout }}"
      - alert: RefitDeadTimeNearLimit
        # By default pods are evicted from a node that has been silent for 350 s.
        expr: max by (rollout) (refit_rollout_dead_time_p99_seconds) > 280 and on (rollout) refit_rollout_phase{phase="Progressing"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Restarting nodes of {{ $labels.rollout }} are silent almost long enough to be taken for dead. Run: refit status {{ $labels.rollout }}"
      - alert: RefitNotificationsLost
        expr: sum(increase(refit_deliveries_total{channel="Notification",result="Failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Refit could not deliver a notification. Run: kubectl events -n default --types=Warning"
      - alert: RefitNotActing
        expr: absent(refit_view_stale == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No Refit controller holds the Lease with a fresh view of the cluster. Run: refit status"
