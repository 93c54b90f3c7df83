{{- /* A ClusterResourceSet reaches only the Clusters of its own namespace. Cluster API serves v1beta2 from 1.11. */ -}}
{{- $served := .Capabilities.APIVersions -}}
{{- $version := and ($served.Has "addons.cluster.x-k8s.io/v1beta1") (not ($served.Has "addons.cluster.x-k8s.io/v1beta2")) | ternary "v1beta1" "v1beta2" -}}
{{- $image := (.Values.agent).image | default (include "lbhealth.image" .) -}}
{{- range (.Values.agent).namespaces }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lbhealth-agent
  namespace: {{ quote . }}
  labels:
    {{- include "lbhealth.labels" $ | nindent 4 }}
data:
  agent.yaml: |
    {{- $.Files.Get "files/agent.yaml" | replace (quote "lbhealth:dev") (quote $image) | trim | nindent 4 }}
---
apiVersion: addons.cluster.x-k8s.io/{{ $version }}
kind: ClusterResourceSet
metadata:
  name: lbhealth-agent
  namespace: {{ quote . }}
  labels:
    {{- include "lbhealth.labels" $ | nindent 4 }}
spec:
  strategy: Reconcile
  clusterSelector:
    matchLabels:
      lbhealth/agent: "true"
  resources:
    - {kind: ConfigMap, name: lbhealth-agent}
{{- end }}
