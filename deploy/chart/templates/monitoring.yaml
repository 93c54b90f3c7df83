{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "lbhealth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "lbhealth.selectorLabels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) (include "lbhealth.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "lbhealth.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label must stay the workload cluster's, not the pod's.
      honorLabels: true
      {{- range $key := list "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "lbhealth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "lbhealth.selectorLabels" . | fromYaml) (.Values.prometheusRule.labels | default dict) (include "lbhealth.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lbhealth.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "lbhealth.selectorLabels" . | fromYaml) (.Values.dashboard.labels | default dict) (include "lbhealth.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  lbhealth.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
