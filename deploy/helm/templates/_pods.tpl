{{/* What the daemon's pods and those that send to it have in common. */}}

{{/* It takes the values, and the name of a service account. */}}
{{- define "recallwatch.pod" -}}
{{- with .account -}}
serviceAccountName: {{ . | quote }}
{{ end -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10465
  runAsGroup: 10465
  fsGroup: 10465
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 2 }}
nodeSelector: {{- toYaml .Values.nodeSelector | nindent 2 }}
tolerations: {{- toYaml .Values.tolerations | nindent 2 }}
{{- end -}}

{{- define "recallwatch.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{- define "recallwatch.container" -}}
image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env: {{- toYaml .Values.env | nindent 2 }}
envFrom:
  {{- range .Values.secrets.env }}
  - secretRef: {name: {{ . | quote }}}
  {{- else }} []
  {{- end }}
securityContext: {{- include "recallwatch.confined" . | nindent 2 }}
{{- end -}}

{{- define "recallwatch.mounts" -}}
- {name: config, mountPath: /etc/recallwatch, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- range $number, $secret := .Values.secrets.files }}
- {name: secret-{{ $number }}, mountPath: /etc/recallwatch-secrets/{{ $secret }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "recallwatch.volumes" -}}
- name: config
  configMap: {name: {{ include "recallwatch.name" . }}}
- name: tmp
  emptyDir: {}
{{- range $number, $secret := .Values.secrets.files }}
- name: secret-{{ $number }}
  secret: {secretName: {{ $secret | quote }}, defaultMode: 288} # 0440
{{- end }}
{{- end -}}
