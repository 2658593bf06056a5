rule_files: [../../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'refit_rollout_phase{rollout="halted",phase="Halted"}', values: 1x30}
      - {series: 'refit_rollout_stalled{rollout="halted",reason="Halted"}', values: 1x30}
      - {series: 'refit_rollout_phase{rollout="stuck",phase="Halted"}', values: 0x30}
      - {series: 'refit_rollout_stalled{rollout="stuck",reason="NoRoom"}', values: 1x9 stale}
      - {series: 'refit_rollout_stalled{rollout="stuck",reason="DrainTimeout"}', values: _x10 1x20}
      - {series: 'refit_rollout_stalled{rollout="canary",reason="AwaitingApproval"}', values: 1x30}
      - {series: 'refit_rollout_phase{rollout="slow",phase="Progressing"}', values: 1x20 0x10}
      - {series: 'refit_rollout_dead_time_p99_seconds{rollout="slow"}', values: 290x30}
      - {series: 'refit_rollout_phase{rollout="quick",phase="Progressing"}', values: 1x30}
      - {series: 'refit_rollout_dead_time_p99_seconds{rollout="quick"}', values: 120x30}
      - {series: 'refit_rollout_phase{rollout="stuck",phase="Incomplete"}', values: 1x30}
      - {series: 'refit_rollout_stalled{rollout="held",reason="Held"}', values: 1x30}
      - {series: 'refit_rollout_oldest_hold_timestamp_seconds{rollout="held"}', values: -1209000x30}
      - {series: 'refit_view_stale', values: 0x4 1x25}
      - {series: 'refit_deliveries_total{channel="Notification",result="Failed"}', values: 0x4 1x25}
      - {series: 'refit_deliveries_total{channel="Event",result="Failed"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 6m
        alertname: RefitNotificationsLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Refit could not deliver a notification. Run: kubectl events -n default --types=Warning"}
      - eval_time: 25m
        alertname: RefitNotificationsLost
        exp_alerts: []
      - eval_time: 5m
        alertname: RefitRolloutHalted
        exp_alerts:
          - exp_labels: {severity: critical, rollout: halted}
            exp_annotations: {summary: "The rollout halted has halted after failures. Run: refit status halted"}
      - eval_time: 14m
        alertname: RefitRolloutStalled
        exp_alerts: []
      - eval_time: 16m
        alertname: RefitRolloutStalled
        exp_alerts:
          - exp_labels: {severity: warning, rollout: stuck}
            exp_annotations: {summary: "The rollout stuck cannot go on by itself. Run: refit status stuck"}
      - eval_time: 9m
        alertname: RefitNodeHeldTooLong
        exp_alerts: []
      - eval_time: 11m
        alertname: RefitNodeHeldTooLong
        exp_alerts:
          - exp_labels: {severity: warning, rollout: held}
            exp_annotations: {summary: "An outdated node of held has been held for more than 14 days. Run: refit status held"}
      - eval_time: 5m
        alertname: RefitDeadTimeNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, rollout: slow}
            exp_annotations: {summary: "Restarting nodes of slow are silent almost long enough to be taken for dead. Run: refit status slow"}
      - eval_time: 25m
        alertname: RefitDeadTimeNearLimit
        exp_alerts: []
      - eval_time: 18m
        alertname: RefitNotActing
        exp_alerts: []
      - eval_time: 21m
        alertname: RefitNotActing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No Refit controller holds the Lease with a fresh view of the cluster. Run: refit status"}
