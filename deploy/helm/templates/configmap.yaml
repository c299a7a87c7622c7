apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- include "recallwatch.labels" . | nindent 4 }}
data:
  config.yml: {{ include "recallwatch.config" . | toJson }}
