# For a parent chart's condition. This chart does not read it.
enabled: true

image:
  # Where you have pushed the image. A chart from `make chart` or `make release` names it already.
  repository: lbhealth
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:0123..., which pins the image whatever the tag says.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# nameOverride stands for "lbhealth" in names and labels, and fullnameOverride for the whole name.
# Changing either replaces the Deployment and its lease.
nameOverride: ""
fullnameOverride: ""
# On every object and pod, but in no selector.
commonLabels: {}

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
# A label selector on Clusters. With a ClusterClass, your labels are on those.
clusterSelector: ""
# The value of CAPO's own --watch-filter, if it has one.
watchFilter: ""
# One Deployment and one lease for each shard. Every cluster must match exactly one.
# Each has a selector, a clusterSelector, or both.
#   - {name: a, clusterSelector: "lbhealth/shard=a"}
#   - {name: rest, clusterSelector: "lbhealth/shard notin (a)"}
shards: []

# The node agent; see docs/upgrades.md.
agent:
  # In each of these, the label lbhealth/agent=true on a Cluster installs it.
  namespaces: []
  # The image as the workload clusters' nodes pull it. Empty means the controller's.
  image: ""

# The hosts that tenants' credentials may name, such as "*.cloud.example". Empty allows any.
allowedCloudHosts: []
# PEM roots for clouds whose Secret has no cacert: what CAPO gets as --ca-certs.
caCerts: ""
# For requests to the clouds and to the clusters' API endpoints, but never to the management cluster.
# If a proxy's URL holds a password, set the variables from a Secret in extraEnv instead.
proxy:
  httpsProxy: ""
  httpProxy: ""
  noProxy: ""
# More flags of `lbhealth run`, such as --max-trials=1. With --metrics-bind-address=:8080,
# anyone can read /metrics over plain HTTP, and the Service and the ServiceMonitor follow.
extraArgs: []
extraEnv: []

# For each shard. One leads, and the others stand by.
replicas: 1
# The requests cover 300 clusters, and the limit 3,000. docs/design/performance.md has the figures.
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
# As CAPO's own, so that lbhealth can run wherever CAPO does.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, effect: NoSchedule}
affinity: {}
# One without a labelSelector gets that of its Deployment.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}

# Lets a node drain evict one replica of each shard at a time. It helps with two or more.
podDisruptionBudget:
  enabled: false

networkPolicy:
  enabled: false
  # The peers that may connect to the metrics port. Empty allows any.
  metricsFrom: []
  # Egress rules. Empty allows all. They must cover DNS, the management cluster, each cloud and each API endpoint.
  egress: []

# Thanos and enforced namespaces overwrite the labels cluster and namespace. With a prefix such
# as workload_, they are renamed in the ServiceMonitor's scrape, the rules and the dashboard.
metricLabelPrefix: ""
# The first two need the Prometheus Operator's CRDs. The labels are whatever
# your Prometheus and Grafana select on. The ServiceMonitor comes with a token that may read /metrics.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
