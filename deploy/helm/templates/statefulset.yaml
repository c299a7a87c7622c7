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
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10465
        runAsGroup: 10465
        fsGroup: 10465
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      containers:
        - name: recallwatch
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ concat (list "run" "--config" "/etc/recallwatch/config.yml") .Values.args | toJson }}
          env: {{- toYaml .Values.env | nindent 12 }}
          envFrom:
            {{- range .Values.secrets.env }}
            - secretRef: {name: {{ . | quote }}}
            {{- else }} []
            {{- end }}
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
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/recallwatch, readOnly: true}
            - {name: data, mountPath: /var/lib/recallwatch}
            - {name: tmp, mountPath: /tmp}
            {{- range $number, $secret := .Values.secrets.files }}
            - {name: secret-{{ $number }}, mountPath: /etc/recallwatch-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "recallwatch.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- range $number, $secret := .Values.secrets.files }}
        - name: secret-{{ $number }}
          secret: {secretName: {{ $secret | quote }}, defaultMode: 288} # 0440
        {{- end }}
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
