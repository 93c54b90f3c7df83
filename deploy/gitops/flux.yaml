# lbhealth under Flux. docs/gitops.md explains each stage.
apiVersion: v1
kind: Namespace
metadata:
  name: lbhealth-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: lbhealth
  namespace: lbhealth-system
spec:
  interval: 1h
  url: oci://registry.example/charts/lbhealth # where you have pushed the chart
  ref:
    tag: 0.2.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: lbhealth
  namespace: lbhealth-system
spec:
  interval: 1h
  chartRef:
    kind: OCIRepository
    name: lbhealth
  driftDetection:
    mode: enabled
  values:
    # Set this to false to enforce on every cluster.
    observeOnly: true
    # Set this to 0 before you run `lbhealth restore`.
    replicas: 2
    podDisruptionBudget:
      enabled: true
