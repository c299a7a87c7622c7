# Replicas that share the work, with a password on the HTTP port from the secret recallwatch-http.
replicas: 2
config: |
  cluster: true
  kafka:
    bootstrap_servers: kafka:9092
  http:
    password_file: /etc/recallwatch-secrets/recallwatch-http/password
  monitors:
    fraud:
      predictions: {topic: predictions}
      labels: [{topic: chargebacks, positives_only: true}]
      threshold: 0.5
      horizon: 90d
      unlabelled: negative
secrets:
  files: [recallwatch-http]
serviceMonitor:
  enabled: true
  endpoint:
    basicAuth:
      username: {name: recallwatch-http, key: username}
      password: {name: recallwatch-http, key: password}
