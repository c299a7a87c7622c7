{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- merge (include "recallwatch.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # With no jobLabel, the job is named after the service. The rules tell releases apart by their jobs.
  selector:
    matchLabels: {{- include "recallwatch.selector" . | nindent 6 }}
  endpoints:
    - {{ merge (dict "port" "http" "scheme" (include "recallwatch.scheme" .)) .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
