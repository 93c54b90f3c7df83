{{/* Short enough to take a suffix within the 63 characters of a Service's name. */}}
{{- define "lbhealth.name" -}}
{{- contains "lbhealth" .Release.Name | ternary .Release.Name (printf "%s-lbhealth" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "lbhealth.labels" -}}
app.kubernetes.io/name: lbhealth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/*
A role with its binding to the ServiceAccount. Takes root, name, rules and
namespace; with no namespace, both are cluster-wide.
*/}}
{{- define "lbhealth.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "lbhealth.grantMetadata" . | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "lbhealth.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "lbhealth.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{- define "lbhealth.grantMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "lbhealth.labels" .root | nindent 2 }}
{{- end -}}
