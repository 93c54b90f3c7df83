{{- /* The CRD is a template, as Helm never upgrades those in crds/. Of several releases, the first owns it. */ -}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml -}}
{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name -}}
{{- $owner := dig "metadata" "annotations" (dict) $installed -}}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) -}}
{{- if or (empty $installed) $ours }}
{{- $_ := set $crd.metadata "labels" (include "lbhealth.labels" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
{{- $name := include "lbhealth.name" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "lbhealth.grantMetadata" (dict "root" . "name" (list $name .Values.watchNamespace "view" | compact | join "-")) | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [lbhealth.lbhealth.github.io]
    resources: [loadbalancerhealths]
    verbs: [get, list, watch]
{{- /* A status object is true only while its lease is held, so whoever reads one has to see that. */}}
{{- $reader := dict "root" . "name" (print $name "-lease-reader") "namespace" .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "lbhealth.grantMetadata" $reader | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range include "lbhealth.shards" . | fromJsonArray }}
      - {{ .name }}
      {{- end }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "lbhealth.grantMetadata" $reader | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $reader.name }}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
