# One daemon, with its rules and dashboards.
config:
  kafka:
    bootstrap_servers: kafka:9092
  monitors:
    fraud:
      predictions: {topic: predictions}
      labels: [{topic: chargebacks, positives_only: true}]
      threshold: 0.5
      horizon: 90d
      unlabelled: negative
      objectives: {recall: 0.7}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboards: {enabled: true}
