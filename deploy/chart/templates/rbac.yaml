{{- $name := include "lbhealth.name" . -}}
{{- $clusterScoped := include "lbhealth.rules.clusterScoped" . -}}
{{- $namespaced := include "lbhealth.rules.namespaced" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lbhealth.labels" . | nindent 4 }}
{{- include "lbhealth.grant" (dict "root" . "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "lbhealth.rules.lease" .)) }}
{{- with .Values.watchNamespace }}
  {{- /* The namespace is in the name so that several such releases can share a management cluster. */}}
  {{- include "lbhealth.grant" (dict "root" $ "name" (print $name "-" .) "rules" $clusterScoped) }}
  {{- include "lbhealth.grant" (dict "root" $ "name" $name "namespace" . "rules" $namespaced) }}
  {{- range $namespace := $.Values.identityNamespaces }}
    {{- include "lbhealth.grant" (dict "root" $ "name" (print $name "-" $.Values.watchNamespace "-identity") "namespace" $namespace "rules" (include "lbhealth.rules.secrets" $)) }}
  {{- end }}
{{- else }}
  {{- include "lbhealth.grant" (dict "root" . "name" $name "rules" (print $clusterScoped $namespaced)) }}
{{- end }}
{{- if include "lbhealth.metricsAuthenticated" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "lbhealth.grantMetadata" (dict "root" . "name" (include "lbhealth.metricsReader" .)) | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
