# Alerts on the agent's /metrics. They expect it to be scraped as the job hpad.
groups:
  - name: hpad
    rules:
      - alert: HpadDown
        expr: absent(up{job="hpad"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hpad agent answers, so nothing is being scaled.

      - alert: HpadStalled
        # The five minutes are as long as one write may take.
        expr: time() - hpad_last_sync_timestamp_seconds > 2 * hpad_sync_period_seconds + 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Policy {{ $labels.namespace }}/{{ $labels.policy }} has stopped syncing.

      - alert: HpadDeploymentBlocked
        expr: hpad_warning{reason="DeploymentBlocked"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A stuck deployment keeps policy {{ $labels.namespace }}/{{ $labels.policy }} from scaling. `hpad get` has the deadline and the way out.

      - alert: HpadCannotScale
        # The reason is left out, so that one which changes does not start the wait again.
        expr: max without (condition, reason) (hpad_condition{condition="AbleToScale", reason!="ScaleWithheld"} == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.namespace }}/{{ $labels.policy }} cannot see or scale its target. `hpad get` says why.

      - alert: HpadUnreadyReplicas
        expr: hpad_ready_replicas < hpad_current_replicas and ignoring (condition, reason) hpad_condition{reason="UnreadyReplicas"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.namespace }}/{{ $labels.policy }} has only {{ $value }} replicas that are ready.

      - alert: HpadAtMaximum
        expr: |
          hpad_wanted_replicas > hpad_current_replicas
          and ignoring (condition, reason) hpad_condition{reason="TooManyReplicas"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.namespace }}/{{ $labels.policy }} wants {{ $value }} replicas, which is more than it may have.

      - alert: HpadNoMetrics
        expr: |
          hpad_metric_target unless hpad_metric_value
          unless ignoring (index, metric, unit, condition, reason) hpad_condition{reason=~"ScalingDisabled|DuplicateTarget"}
          unless ignoring (index, metric, unit) hpad_current_replicas == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.namespace }}/{{ $labels.policy }} has no data for {{ $labels.metric }}. `hpad describe` says why.

      - alert: HpadFailedReload
        expr: hpad_policy_problems{reason!="MissingRight"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: hpad cannot read some policies ({{ $labels.reason }}), and runs their last good versions. `hpad get` says which.

      - alert: HpadMissingRight
        expr: hpad_policy_problems{reason="MissingRight"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: hpad's token lacks a right in the namespace {{ $labels.namespace }}. `hpad get` has the line to add.

      - alert: HpadNoLeader
        expr: max(hpad_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Every hpad agent is a standby, so nothing is being scaled.

      - alert: HpadStateProblem
        expr: hpad_state_problems > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: hpad has trouble with its state, its lease, its log, its history or a receiver of notifications ({{ $labels.reason }}). `hpad get` says what.
