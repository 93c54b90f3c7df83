{{- if .Values.serviceMonitor.enabled }}
{{- $scraper := print (include "lbhealth.name" .) "-scraper" }}
{{- if include "lbhealth.metricsAuthenticated" . }}
{{- /*
Prometheus scrapes with a token that can read metrics and nothing else. Its own token is worth
far more, and many installations skip a ServiceMonitor that names that token's file.
*/}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lbhealth.grantMetadata" (dict "root" . "name" $scraper "namespace" .Release.Namespace) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "lbhealth.grantMetadata" (dict "root" . "name" $scraper "namespace" .Release.Namespace) | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $scraper }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "lbhealth.grantMetadata" (dict "root" . "name" (include "lbhealth.metricsReader" .)) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "lbhealth.metricsReader" . }}
subjects:
  - kind: ServiceAccount
    name: {{ $scraper }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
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
      {{- if include "lbhealth.metricsAuthenticated" . }}
      scheme: https
      authorization:
        credentials: {name: {{ $scraper }}, key: token}
      # Each pod signs its own certificate, as Cluster API's do.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
      # The namespace label must stay the workload cluster's, not the pod's.
      honorLabels: true
      {{- with .Values.serviceMonitor.relabelings }}
      {{- dict "relabelings" . | toYaml | nindent 6 }}
      {{- end }}
      {{- $renaming := list }}
      {{- with .Values.metricLabelPrefix }}
      {{- $renaming = list (dict "action" "labelmap" "regex" "(cluster|namespace)" "replacement" (print . "${1}")) (dict "action" "labeldrop" "regex" "cluster|namespace") }}
      {{- end }}
      {{- with concat $renaming (.Values.serviceMonitor.metricRelabelings | default list) }}
      {{- dict "metricRelabelings" . | toYaml | nindent 6 }}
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
  {{- include "lbhealth.queries" (dict "root" . "file" "files/alerts.yaml") | nindent 2 }}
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
    {{- include "lbhealth.queries" (dict "root" . "file" "files/dashboard.json") | nindent 4 }}
{{- end }}
