{{- if (.Values.podDisruptionBudget).enabled }}
{{- range include "lbhealth.shards" . | fromJsonArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lbhealth.labels" $ | nindent 4 }}
spec:
  # minAvailable would block a node's drain for good with one replica.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- toYaml .pods | nindent 6 }}
{{- end }}
{{- end }}
