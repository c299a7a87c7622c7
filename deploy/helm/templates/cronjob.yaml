{{- range $name, $send := .Values.sends }}
{{- $url := printf "%s://%s:10465" (include "recallwatch.scheme" $) (include "recallwatch.name" $) }}
{{- $arguments := list "--stream" $send.stream "--url" $url }}
{{- with $send.monitor }}
{{- $arguments = concat $arguments (list "--monitor" .) }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- /* Its name may have 52 characters, and must still differ from those of the others. */}}
  name: {{ include "recallwatch.name" $ | trunc (sub 51 (len $name) | int) | trimSuffix "-" }}-{{ $name }}
  labels: {{- include "recallwatch.labels" $ | nindent 4 }}
spec:
  schedule: {{ $send.schedule | quote }}
  timeZone: {{ $send.timeZone | default "Etc/UTC" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A job that hangs would keep every later one from starting.
      activeDeadlineSeconds: {{ $send.activeDeadlineSeconds | default 21600 | int }}
      template:
        metadata:
          {{- /* With the daemon's own name, the service would take this pod for a replica. */}}
          {{- $labels := dict "app.kubernetes.io/name" (printf "%s-send" $.Chart.Name) }}
          labels: {{- merge $labels (include "recallwatch.labels" $ | fromYaml) $.Values.podLabels | toYaml | nindent 12 }}
          annotations: {{- toYaml ($send.podAnnotations | default dict) | nindent 12 }}
        spec:
          restartPolicy: Never
          {{- include "recallwatch.pod" (dict "Values" $.Values "account" $send.serviceAccountName) | nindent 10 }}
          # Nothing is sent unless the export has succeeded.
          initContainers:
            {{- $export := merge (dict "name" "export") $send.export (dict "securityContext" (include "recallwatch.confined" $ | fromYaml)) }}
            {{- $mounts := list (dict "name" "export" "mountPath" "/export") (dict "name" "tmp" "mountPath" "/tmp") }}
            - {{ set $export "volumeMounts" $mounts | toJson }}
          containers:
            - name: send
              {{- include "recallwatch.container" $ | nindent 14 }}
              command:
                - sh
                - -ec
                - |
                  if [ -e /export/complete-through ]; then
                    set -- "$@" --complete-through "$(cat /export/complete-through)"
                  fi
                  exec recallwatch send /export/rows --config /etc/recallwatch/config.yml "$@"
                - send
              args: {{ concat $arguments ($send.args | default list) | toJson }}
              resources: {{- toYaml ($send.resources | default $.Values.resources) | nindent 16 }}
              volumeMounts:
                - {name: export, mountPath: /export, readOnly: true}
                {{- include "recallwatch.mounts" $ | nindent 16 }}
          volumes:
            - name: export
              emptyDir: {}
            {{- include "recallwatch.volumes" $ | nindent 12 }}
{{- end }}
