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

{{/* The configuration as plain YAML for the chart's own checks, whether it was given as text or as values. */}}
{{- define "recallwatch.settings" -}}
{{- if kindIs "string" .Values.config -}}
{{- $parsed := fromYaml .Values.config -}}
{{- if $parsed.Error -}}
{{- fail "config is not valid YAML with keys and values; `recallwatch check` names the line" -}}
{{- end -}}
{{- toYaml $parsed -}}
{{- else -}}
{{- toYaml (.Values.config | default dict) -}}
{{- end -}}
{{- end -}}

{{/*
Helm reads values as YAML 1.1, in which NO is false and 0742 is 482, and the chart cannot see what was written.
So it refuses a number or a boolean wherever text could have been meant. It takes a value, its place, and
whether text could be meant there.
*/}}
{{- define "recallwatch.requireText" -}}
{{- $advice := "Helm reads NO as false and 0742 as 482, so give the configuration as text: write `config: |`" -}}
{{- if kindIs "map" .value -}}
{{- $textual := list "topic" "name" "filter" "withdraw" "heartbeat" "fields" "segments" "shadow" "classes" "negative_class" -}}
{{- $hasClasses := or .hasClasses (has (toString .value.task) (list "multiclass" "multilabel")) -}}
{{- range $key, $inner := .value -}}
{{- if regexMatch "^(true|false|-?[0-9][0-9.e+-]*)$" $key -}}
{{- fail (printf "%s has the key %s, which may not be what you wrote. %s" $.place $key $advice) -}}
{{- end -}}
{{- $isText := or $.isText (and (ne $.place "config.monitors") (has $key $textual)) (and $hasClasses (eq $key "values")) -}}
{{- include "recallwatch.requireText" (dict "value" $inner "place" (printf "%s.%s" $.place $key) "isText" $isText "hasClasses" $hasClasses) -}}
{{- end -}}
{{- else if kindIs "slice" .value -}}
{{- range $number, $inner := .value -}}
{{- include "recallwatch.requireText" (dict "value" $inner "place" (printf "%s[%d]" $.place $number) "isText" $.isText "hasClasses" $.hasClasses) -}}
{{- end -}}
{{- else if and .isText (not (kindIs "string" .value)) (not (kindIs "invalid" .value)) -}}
{{- fail (printf "%s is %v, which may not be what you wrote. %s" .place .value $advice) -}}
{{- end -}}
{{- end -}}

{{- define "recallwatch.scheme" -}}
{{- include "recallwatch.settings" . | fromYaml | dig "http" "tls" "" | empty | ternary "http" "https" -}}
{{- end -}}

{{- define "recallwatch.config" -}}
{{- $config := include "recallwatch.settings" . | fromYaml -}}
{{- if not $config.monitors -}}
{{- fail "config.monitors is required: give recallwatch's configuration under `config`, as ci/cluster-values.yaml does" -}}
{{- end -}}
{{- $clustered := or (kindIs "map" $config.cluster) (eq (toString $config.cluster) "true") -}}
{{- if and (gt (int .Values.replicas) 1) (not $clustered) -}}
{{- fail "more than one replica needs config.cluster: true, or each would count everything" -}}
{{- end -}}
{{- if or $config.state_dir (dig "http" "listen" "" $config) -}}
{{- fail "the chart sets config.state_dir and config.http.listen, so leave them out" -}}
{{- end -}}
{{- if regexMatch "(?m)^ *(password|key_password|client_secret|(\\w+_)?token): " (toYaml $config) -}}
{{- fail "config goes into a ConfigMap, so give passwords and tokens through secrets.env or secrets.files" -}}
{{- end -}}
{{- if kindIs "string" .Values.config -}}
{{- .Values.config -}}
{{- else -}}
{{- include "recallwatch.requireText" (dict "value" $config.monitors "place" "config.monitors") -}}
{{- toYaml $config -}}
{{- end -}}
{{- end -}}
