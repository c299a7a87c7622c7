# What `recallwatch demo` runs. To try it through a broker:
#   recallwatch demo --kafka localhost:9092
#   recallwatch run --config config/demo.yml
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions:
      topic: demo.payments
    labels:
      - topic: demo.reviews # every flagged payment, within hours
        values: {fraud: 1, ok: 0}
      - topic: demo.chargebacks # every missed fraud, after weeks
        positives_only: true
    threshold: 0.5
    shadow: [candidate]
    horizon: 60d
    unlabelled: negative
    windows: [14d, 28d, 56d]
    segments: [channel, country]
    cost:
      currency: EUR
      fp: 8
      fn: {fixed: 15, amount: 1.0}
    objectives: {recall: 0.7, precision: 0.4}
    analysis: {target_precision: 0.8, review_budget: 0.1}
  guardrail:
    task: multilabel
    predictions:
      topic: demo.requests
    labels:
      - topic: demo.judgements # every flagged request, and a sample of the rest
    horizon: 2d
    unlabelled: unknown
    windows: [3d, 14d]
    segments: [language]
    objectives: {recall: 0.7}
