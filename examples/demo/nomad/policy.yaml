apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: shop}
spec:
  scaleTargetRef: {kind: NomadGroup, name: shop/worker}
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        # Nomad reserves CPU in MHz, so a utilization would depend on this machine's cores.
        target: {type: AverageValue, averageValue: 100m}
  # Far shorter than the defaults of 15 s and 300 s, so that the demo is short.
  syncPeriodSeconds: 2
  behavior:
    scaleDown: {stabilizationWindowSeconds: 10}
