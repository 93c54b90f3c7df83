{{- range $shard := include "lbhealth.shards" . | fromJsonArray }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $shard.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lbhealth.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- toYaml $shard.pods | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $shard.pods) (.Values.podLabels | default dict) (include "lbhealth.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- /* Unlike the config, the roots are read only at start. */}}
      {{- with .Values.caCerts }}{{ $_ := set $annotations "checksum/ca-certs" (sha256sum .) }}{{ end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "lbhealth.name" . }}
      # A swap under way is finished before exit, which can take two minutes.
      terminationGracePeriodSeconds: 150
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $ownPods := dict "labelSelector" (.labelSelector | default (dict "matchLabels" $shard.pods)) }}
        {{- list (merge $ownPods .) | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: lbhealth
          image: {{ include "lbhealth.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/lbhealth/config.yaml
            - --leader-elect
            - --leader-election-id={{ $shard.name }}
            - --leader-election-namespace={{ .Release.Namespace }}
            {{- if include "lbhealth.metricsAuthenticated" . }}
            - --diagnostics-address=:8443
            {{- end }}
            - --health-probe-bind-address=:8081
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- with $shard.selector }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
            {{- with $shard.clusterSelector }}
            - {{ print "--cluster-selector=" . | quote }}
            {{- end }}
            {{- with .Values.watchFilter }}
            - {{ print "--watch-filter=" . | quote }}
            {{- end }}
            {{- with .Values.allowedCloudHosts }}
            - {{ join "," . | print "--allowed-cloud-hosts=" | quote }}
            {{- end }}
            {{- if .Values.caCerts }}
            - --ca-certs=/etc/lbhealth/ca-certs.pem
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with include "lbhealth.env" . | fromJsonArray }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ include "lbhealth.metricsPort" . }}}
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # A subPath mount would never see the ConfigMap change.
            - {name: config, mountPath: /etc/lbhealth, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "lbhealth.name" . }}
{{- end }}
{{- end }}
