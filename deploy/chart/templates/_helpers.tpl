{{/*
After `helm upgrade --reuse-values`, a value that the earlier chart lacked is absent and not at its default.
So the templates reach for a nested one as (.Values.section).key.
*/}}

{{- define "lbhealth.appName" -}}
{{- .Values.nameOverride | default "lbhealth" -}}
{{- end -}}

{{/* Short enough to take a suffix within the 63 characters of a Service's name. */}}
{{- define "lbhealth.name" -}}
{{- $app := include "lbhealth.appName" . -}}
{{- $derived := contains $app .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $app) -}}
{{- .Values.fullnameOverride | default $derived | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* A Deployment's selector cannot change, so nothing may be added here. */}}
{{- define "lbhealth.selectorLabels" -}}
app.kubernetes.io/name: {{ include "lbhealth.appName" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "lbhealth.labels" -}}
{{- $own := set (include "lbhealth.selectorLabels" . | fromYaml) "app.kubernetes.io/version" (.Chart.AppVersion | trunc 63) -}}
{{- merge $own (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{/* The shards as a JSON list, each with its Deployment's name and its pods' selector. With none, there is one. */}}
{{- define "lbhealth.shards" -}}
{{- $shards := list -}}
{{- $seen := dict -}}
{{- range .Values.shards | default (list (dict "name" "")) -}}
  {{- if hasKey $seen .name }}{{ fail (printf "shards: the name %s is used twice" .name) }}{{ end -}}
  {{- if and .name (not .selector) (not .clusterSelector) }}{{ fail (printf "shards: %s needs a selector or a clusterSelector" .name) }}{{ end -}}
  {{- $_ := set $seen .name true -}}
  {{- $shards = append $shards (dict
    "name" (list (include "lbhealth.name" $) .name | compact | join "-")
    "pods" (set (include "lbhealth.selectorLabels" $ | fromYaml) "app.kubernetes.io/component" (.name | default "controller"))
    "selector" (list $.Values.selector .selector | compact | join ",")
    "clusterSelector" (list $.Values.clusterSelector .clusterSelector | compact | join ",")
  ) -}}
{{- end -}}
{{- toJson $shards -}}
{{- end -}}

{{- define "lbhealth.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{/* Not empty if /metrics asks for a token, as it does unless extraArgs has --metrics-bind-address. */}}
{{- define "lbhealth.metricsAuthenticated" -}}
{{- $authenticated := "true" -}}
{{- range .Values.extraArgs -}}
  {{- if regexMatch "^--metrics-bind-address(=|$)" (toString .) }}{{ $authenticated = "" }}{{ end -}}
{{- end -}}
{{- $authenticated -}}
{{- end -}}

{{- define "lbhealth.metricsPort" -}}
{{- include "lbhealth.metricsAuthenticated" . | empty | ternary 8080 8443 -}}
{{- end -}}

{{/* The ClusterRole that may read /metrics. */}}
{{- define "lbhealth.metricsReader" -}}
{{- list (include "lbhealth.name" .) .Values.watchNamespace "metrics-reader" | compact | join "-" -}}
{{- end -}}

{{/* The container's variables, as a JSON list. */}}
{{- define "lbhealth.env" -}}
{{- $env := list -}}
{{- with (.Values.proxy).httpsProxy }}{{ $env = append $env (dict "name" "HTTPS_PROXY" "value" .) }}{{ end -}}
{{- with (.Values.proxy).httpProxy }}{{ $env = append $env (dict "name" "HTTP_PROXY" "value" .) }}{{ end -}}
{{- if $env -}}
  {{- /* The kubelet fills in the management cluster's address. */ -}}
  {{- $exempt := list "$(KUBERNETES_SERVICE_HOST)" .Values.proxy.noProxy | compact | join "," -}}
  {{- $env = append $env (dict "name" "NO_PROXY" "value" $exempt) -}}
{{- end -}}
{{- concat $env (.Values.extraEnv | default list) | toJson -}}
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

{{- /* A file of queries, with metricLabelPrefix before each use of the labels cluster and namespace. The punctuation around a word shows that it is a label. */}}
{{- define "lbhealth.queries" }}
{{- regexReplaceAll `([({,. ])(cluster|namespace)([=,)}]| [}$|])` (.root.Files.Get .file | trim) (print "${1}" (.root.Values.metricLabelPrefix | default "") "${2}${3}") }}
{{- end }}
