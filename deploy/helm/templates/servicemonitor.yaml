{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- merge (include "recallwatch.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name # job="recallwatch", whatever the release is called
  selector:
    matchLabels: {{- include "recallwatch.selector" . | nindent 6 }}
  endpoints:
    - {{ merge (dict "port" "http" "scheme" (include "recallwatch.scheme" .)) .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
