# For `promtool test rules`. In each case, one policy is in trouble and the others only look it.
rule_files: [../../configs/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hpad"}', values: 1x19 0x10}
      - {series: 'hpad_sync_period_seconds{namespace="a",policy="stuck"}', values: 15x30}
      - {series: 'hpad_last_sync_timestamp_seconds{namespace="a",policy="stuck"}', values: 0x30}
      - {series: 'hpad_sync_period_seconds{namespace="a",policy="hourly"}', values: 3600x30}
      - {series: 'hpad_last_sync_timestamp_seconds{namespace="a",policy="hourly"}', values: 0x30}

      - {series: 'hpad_wanted_replicas{namespace="a",policy="full"}', values: 9x30}
      - {series: 'hpad_current_replicas{namespace="a",policy="full"}', values: 5x30}
      - {series: 'hpad_condition{namespace="a",policy="full",condition="ScalingLimited",reason="TooManyReplicas"}', values: 1x30}
      - {series: 'hpad_wanted_replicas{namespace="a",policy="growing"}', values: 9x30}
      - {series: 'hpad_current_replicas{namespace="a",policy="growing"}', values: 5x30}
      - {series: 'hpad_condition{namespace="a",policy="growing",condition="ScalingLimited",reason="ScaleUpLimit"}', values: 1x30}

      - {series: 'hpad_metric_target{namespace="a",policy="blind",index="0",metric="cpu"}', values: 70x30}
      - {series: 'hpad_metric_target{namespace="a",policy="full",index="0",metric="cpu"}', values: 70x30}
      - {series: 'hpad_metric_value{namespace="a",policy="full",index="0",metric="cpu"}', values: 99x30}
      - {series: 'hpad_metric_target{namespace="a",policy="stopped",index="0",metric="cpu"}', values: 70x30}
      - {series: 'hpad_condition{namespace="a",policy="stopped",condition="ScalingActive",reason="ScalingDisabled"}', values: 0x30}
      - {series: 'hpad_metric_target{namespace="a",policy="asleep",index="0",metric="cpu"}', values: 70x30}
      - {series: 'hpad_current_replicas{namespace="a",policy="asleep"}', values: 0x30}

      - {series: 'hpad_warning{namespace="a",policy="blocked",reason="DeploymentBlocked"}', values: 1x30}
      - {series: 'hpad_warning{namespace="a",policy="full",reason="CheckMetric"}', values: 1x30}
      - {series: 'hpad_condition{namespace="a",policy="blocked",condition="AbleToScale",reason="ScaleDeferred"}', values: 0x15 stale}
      - {series: 'hpad_condition{namespace="a",policy="blocked",condition="AbleToScale",reason="ScaleUnanswered"}', values: _x16 0x14}
      - {series: 'hpad_condition{namespace="a",policy="dry",condition="AbleToScale",reason="ScaleWithheld"}', values: 0x30}
      - {series: 'hpad_condition{namespace="a",policy="full",condition="AbleToScale",reason="ReadyForNewScale"}', values: 1x30}

      - {series: 'hpad_ready_replicas{namespace="a",policy="full"}', values: 2x30}
      - {series: 'hpad_condition{namespace="a",policy="full",condition="ReplicasReady",reason="UnreadyReplicas"}', values: 0x30}
      - {series: 'hpad_ready_replicas{namespace="a",policy="stopped"}', values: 0x30}
      - {series: 'hpad_current_replicas{namespace="a",policy="stopped"}', values: 3x30}

      - {series: 'hpad_policy_problems{reason="FailedReload"}', values: 1x30}
      - {series: 'hpad_policy_problems{namespace="a",reason="MissingRight"}', values: 1x30}
      - {series: 'hpad_policy_problems{reason="InvalidPolicy"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 18m, alertname: HpadDown}
      - eval_time: 25m
        alertname: HpadDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No hpad agent answers, so nothing is being scaled."}
      - eval_time: 18m
        alertname: HpadStalled
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, policy: stuck}
            exp_annotations: {summary: Policy a/stuck has stopped syncing.}
      - eval_time: 18m
        alertname: HpadDeploymentBlocked
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, policy: blocked, reason: DeploymentBlocked}
            exp_annotations: {summary: "A stuck deployment keeps policy a/blocked from scaling. `hpad get` has the deadline and the way out."}
      - eval_time: 18m
        alertname: HpadCannotScale
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, policy: blocked}
            exp_annotations: {summary: "Policy a/blocked cannot see or scale its target. `hpad get` says why."}
      - eval_time: 18m
        alertname: HpadUnreadyReplicas
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, policy: full}
            exp_annotations: {summary: "Policy a/full has only 2 replicas that are ready."}
      - eval_time: 18m
        alertname: HpadAtMaximum
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, policy: full}
            exp_annotations: {summary: "Policy a/full wants 9 replicas, which is more than it may have."}
      - eval_time: 18m
        alertname: HpadNoMetrics
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, policy: blind, index: "0", metric: cpu}
            exp_annotations: {summary: Policy a/blind has no data for cpu. `hpad describe` says why.}
      - eval_time: 18m
        alertname: HpadMissingRight
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, reason: MissingRight}
            exp_annotations: {summary: "hpad's token lacks a right in the namespace a. `hpad get` has the line to add."}
      - eval_time: 18m
        alertname: HpadFailedReload
        exp_alerts:
          - exp_labels: {severity: warning, reason: FailedReload}
            exp_annotations: {summary: "hpad cannot read some policies (FailedReload), and runs their last good versions. `hpad get` says which."}
