apiVersion: v1
kind: Service
metadata:
  name: {{ include "lbhealth.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lbhealth.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "lbhealth.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "lbhealth.metricsPort" . }}, targetPort: metrics}
