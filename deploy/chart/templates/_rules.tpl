{{- define "lbhealth.rules.clusterScoped" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - openstackclusters.infrastructure.cluster.x-k8s.io
    - clusters.cluster.x-k8s.io
    - machines.cluster.x-k8s.io
    - kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
    - machinedeployments.cluster.x-k8s.io
    - kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io
    - clusterresourcesetbindings.addons.cluster.x-k8s.io
  verbs: [get]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [openstackclusteridentities]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  {{- with .Values.watchNamespace }}
  resourceNames: [{{ quote . }}]
  {{- end }}
  verbs: [get]
{{- if include "lbhealth.metricsAuthenticated" . }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "lbhealth.rules.secrets" }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}

{{- define "lbhealth.rules.namespaced" }}
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [openstackclusters]
  verbs: [get, list, watch, patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments]
  verbs: [list, watch]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigtemplates]
  verbs: [list, watch]
- apiGroups: [addons.cluster.x-k8s.io]
  resources: [clusterresourcesetbindings]
  verbs: [list, watch]
- apiGroups: [lbhealth.lbhealth.github.io]
  resources: [loadbalancerhealths]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- include "lbhealth.rules.secrets" . }}
{{- end }}

{{- define "lbhealth.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
{{- end }}
