image:
  # No image is published. Build the Dockerfile and name your own copy here.
  repository: lbhealth
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The config file, as in config.example.yaml. Changes need no restart.
config: {}
# Measure and report only: sets defaults.mode to observe. A cluster annotated
# lbhealth/mode=enforce is still changed, which is how a roll-out is staged.
observeOnly: false

# Watch one namespace, with rights to Secrets and clusters in that one alone.
watchNamespace: ""
# With watchNamespace: the other namespaces that hold the Secrets of the
# OpenStackClusterIdentities in use.
identityNamespaces: []
# A label selector on OpenStackClusters.
selector: ""
# The value of CAPO's own --watch-filter, if it has one.
watchFilter: ""
# One Deployment and one lease for each shard. Every cluster must match exactly one.
#   - {name: a, selector: "lbhealth/shard=a"}
#   - {name: rest, selector: "lbhealth/shard notin (a)"}
shards: []

# The hosts that tenants' credentials may name, such as "*.cloud.example". Empty allows any.
allowedCloudHosts: []
# PEM roots for clouds whose Secret has no cacert: what CAPO gets as --ca-certs.
caCerts: ""
# More flags of `lbhealth run`, such as --max-trials=1.
extraArgs: []
extraEnv: []

# For each shard. One leads, and the others stand by.
replicas: 1
# The requests cover 300 clusters, and the limit 3,000. docs/performance.md has the figures.
resources:
  requests:
    cpu: 150m
    memory: 128Mi
  limits:
    memory: 1Gi
# Set runAsUser and runAsGroup to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# The first two need the Prometheus Operator's CRDs. The labels are whatever
# your Prometheus and Grafana select on.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
