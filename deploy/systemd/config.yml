# A start for /etc/recallwatch/config.yml.
state_dir: /var/lib/recallwatch # the unit lets the daemon keep state nowhere else
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions: {topic: predictions}
    labels: [{topic: chargebacks, positives_only: true}]
    threshold: 0.5
    horizon: 90d
    unlabelled: negative
