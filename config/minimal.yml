# The smallest useful configuration. It reads JSON with the default field names:
#   predictions  {"id": "a1", "prediction": 1}
#   labels       {"id": "a1", "label": 0}
kafka:
  bootstrap_servers: localhost:9092
monitors:
  classifier:
    predictions:
      topic: predictions
    labels:
      - topic: labels
    horizon: 7d # how long a label may take
    unlabelled: unknown # labels are a sample; say negative if every positive gets reported
