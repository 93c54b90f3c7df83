{{- /* Helm drops a key that has no value. Without these two, lbhealth would write to every cluster and talk to any host. */ -}}
{{- range list "observeOnly" "allowedCloudHosts" -}}
  {{- if kindIs "invalid" (index $.Values .) }}{{ fail (printf "%s has no value; is a variable unset? Give it one, or leave it out" .) }}{{ end -}}
{{- end -}}
{{- $config := mergeOverwrite (dict "version" 1) (deepCopy (.Values.config | default dict)) -}}
{{- if .Values.observeOnly -}}
  {{- $_ := set $config "defaults" (set ($config.defaults | default dict) "mode" "observe") -}}
  {{- range $name, $provider := $config.providers -}}
    {{- if eq (get ($provider | default dict) "mode" | toString | lower) "enforce" -}}
      {{- fail (printf "observeOnly is set, but config.providers.%s.mode is enforce and would override it" $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lbhealth.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lbhealth.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
  {{- with .Values.caCerts }}
  ca-certs.pem: |
    {{- trim . | nindent 4 }}
  {{- end }}
