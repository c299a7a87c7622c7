# Card payments. Analysts review flagged payments within hours; misses come back as chargebacks after weeks.
#   payments     {"payment": {"id": "p1", "amount": 129.99}, "time": "2027-03-01T09:30:00Z",
#                 "model": "v7", "score": 0.83, "country": "DE"}
#   reviews      {"id": "p1", "label": "fraud"}
#   chargebacks  {"id": "p1", "label": true}
kafka:
  bootstrap_servers: localhost:9092
state_dir: ./state # the only copy once the topics' retention has passed, so back it up
monitors:
  fraud:
    predictions:
      topic: payments
      fields: {id: payment.id, amount: payment.amount} # only where a name differs from the default
    labels: # an earlier source outranks a later one
      - topic: chargebacks
        positives_only: true # reports of fraud, not a sample
      - topic: reviews
        values: {fraud: 1, ok: 0}
    threshold: 0.5 # or by model: {v7: 0.5, candidate: 0.62}
    shadow: [candidate] # scores the same payments without deciding
    horizon: 90d
    unlabelled:
      flagged: unknown # a blocked payment can never be disputed
      passed: negative # no chargeback within the horizon means a good payment
    windows: [14d, 28d, 56d]
    segments: [country]
    cost:
      currency: EUR
      fp: 5 # a needless review
      fn: {fixed: 15, amount: 1.0} # the fee, and the payment itself
    objectives: {recall: 0.7, precision: 0.3}
    estimation:
      # Stands in until the delay is learned. `recallwatch import` of past files is better still.
      prior_delay: {passed: {7d: 0.1, 20d: 0.5, 45d: 0.85}}
