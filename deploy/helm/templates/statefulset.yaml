{{- $scheme := include "recallwatch.scheme" . | upper -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- include "recallwatch.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "recallwatch.name" . }}
  replicas: {{ .Values.replicas }}
  # In order, a second replica would not start until the first had caught up alone.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "recallwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "recallwatch.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "recallwatch.config" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "recallwatch.pod" (dict "Values" .Values "account" .Values.serviceAccountName) | nindent 6 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      containers:
        - name: recallwatch
          {{- include "recallwatch.container" . | nindent 10 }}
          args: {{ concat (list "run" "--config" "/etc/recallwatch/config.yml") .Values.args | toJson }}
          ports:
            - {name: http, containerPort: 10465}
          # A daemon that is catching up is healthy but not ready, so no backlog gets it killed.
          startupProbe:
            httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/recallwatch}
            {{- include "recallwatch.mounts" . | nindent 12 }}
      volumes: {{- include "recallwatch.volumes" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.persistence.size }}}
