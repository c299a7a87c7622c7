# recallwatch's configuration, best as text: write `config: |`, or pass --set-file config=FILE.
# It needs `monitors`; see ci/ for examples. The chart sets state_dir and http.listen.
config:

# More than one needs `cluster: true` in the configuration.
replicas: 1

image:
  # Build deploy/Dockerfile and push it to a registry of yours.
  repository: recallwatch
  tag: "" # the chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: []

# Secrets that exist already. Those under `env` become variables, so their keys are named like
# RECALLWATCH_KAFKA__SASL__PASSWORD. Those under `files` are mounted at /etc/recallwatch-secrets/NAME/.
secrets:
  env: []
  files: []

# Further variables, as in a container's spec, and further arguments, such as [--accept, monitors.old].
env: []
args: []

# A CronJob for each entry, which sends a file to the daemon. ci/warehouse-values.yaml has an example.
#   NAME:
#     schedule: "30 2 * * *" # in UTC, unless timeZone is set
#     stream: chargebacks    # and `monitor`, if there are several
#     export: {}             # a container that writes /export/rows, and may write a time to /export/complete-through
# An entry may also have args for `send`, resources, serviceAccountName, podAnnotations and activeDeadlineSeconds.
sends: {}

persistence:
  size: 10Gi
  storageClass: "" # the cluster's default

# docs/how-to/sizing.md says when more is needed.
resources:
  requests: {cpu: 250m, memory: 1Gi}

# These two need the Prometheus Operator, which picks them by their labels.
serviceMonitor:
  enabled: false
  labels: {}
  endpoint: {interval: 15s} # also basicAuth and tlsConfig
prometheusRule:
  enabled: false # the rules serve every release, so turn them on in one
  labels: {}

# For the dashboard sidecar of Grafana's chart.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
