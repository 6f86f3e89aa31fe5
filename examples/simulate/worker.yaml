apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {kind: NomadGroup, name: shop/worker}
  maxReplicas: 20
  metrics:
    - type: External
      external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 100}}
