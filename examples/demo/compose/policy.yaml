apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: shop}
spec:
  scaleTargetRef: {kind: ComposeService, name: hpad-demo/worker}
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  # Far shorter than the defaults of 15 s and 300 s, so that the demo is short.
  syncPeriodSeconds: 2
  behavior:
    scaleDown: {stabilizationWindowSeconds: 10}
