# A guardrail in front of a language model. A judge labels every blocked request and a sample of the rest
# within minutes. People audit some of its verdicts, and users report some misses.
#   guardrail.decisions   {"request_id": "r1", "model": "guard-2", "blocked": true, "route": "chat"}
#   guardrail.judgements  {"request_id": "r1", "verdict": "hostile"}
#   guardrail.audits      {"request_id": "r1", "verdict": "benign"}
#   guardrail.complaints  {"request_id": "r2"}
# For a figure for each category, see recipes/openai-moderation.yml.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  guardrail:
    predictions:
      topic: guardrail.decisions
      fields: {id: request_id, prediction: blocked}
    labels:
      - topic: guardrail.audits # an earlier source outranks a later one, and corrects it
        fields: {id: request_id, label: verdict}
        values: {hostile: 1, benign: 0}
      - topic: guardrail.judgements
        fields: {id: request_id, label: verdict}
        values: {hostile: 1, benign: 0}
      - topic: guardrail.complaints
        fields: {id: request_id, label: {constant: 1}}
        positives_only: true # never scaled up, as a sample is
    horizon: 1h
    unlabelled: unknown # the share that gets judged is measured, so it needs no setting
    windows: [15m, 1h, 1d]
    segments: [route]
    objectives: {recall: 0.85, precision: 0.6}
