{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "recallwatch.name" $ }}-{{ base $path | trimSuffix ".json" }}
  labels: {{- merge (include "recallwatch.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
data:
  {{- /* The sidecar puts every dashboard into one folder, by this name. */}}
  {{ $.Chart.Name }}-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
