apiVersion: v1
kind: Service
metadata:
  name: {{ include "recallwatch.name" . }}
  labels: {{- include "recallwatch.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # While the daemon catches up it is not ready, and its page and metrics say how far it is.
  publishNotReadyAddresses: true
  selector: {{- include "recallwatch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 10465, targetPort: http}
