{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- merge (include "recallwatch.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
