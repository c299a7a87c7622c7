{{/* A StatefulSet's pods get a label with its name and a hash, which leaves 52 characters. */}}
{{- define "recallwatch.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "recallwatch.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "recallwatch.labels" -}}
{{ include "recallwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "recallwatch.scheme" -}}
{{- dig "http" "tls" "" .Values.config | empty | ternary "http" "https" -}}
{{- end -}}

{{- define "recallwatch.config" -}}
{{- $config := .Values.config -}}
{{- if not $config.monitors -}}
{{- fail "config.monitors is required: give recallwatch's configuration under `config`, as ci/single-values.yaml does" -}}
{{- end -}}
{{- $clustered := or (kindIs "map" $config.cluster) (eq (toString $config.cluster) "true") -}}
{{- if and (gt (int .Values.replicas) 1) (not $clustered) -}}
{{- fail "more than one replica needs config.cluster: true, or each would count everything" -}}
{{- end -}}
{{- if or $config.state_dir (dig "http" "listen" "" $config) -}}
{{- fail "the chart sets config.state_dir and config.http.listen, so leave them out" -}}
{{- end -}}
{{- if regexMatch "(?m)^ *(password|key_password|client_secret|token): " (toYaml $config) -}}
{{- fail "config goes into a ConfigMap, so give passwords and tokens through secrets.env or secrets.files" -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
