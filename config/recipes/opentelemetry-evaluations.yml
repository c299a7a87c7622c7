# An automatic judge whose verdicts are OpenTelemetry GenAI evaluation events, as OTLP JSON logs, against
# reviewers' verdicts: {"response_id": "resp-71", "evaluation": "grounded", "failed": true}.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  judge:
    predictions:
      topic: otlp-logs
      each: resourceLogs[].scopeLogs[].logRecords[]
      # `error.type` says that the evaluation broke, not that the response failed.
      filter: eventName == 'gen_ai.evaluation.result' && !attribute(attributes, 'error.type')
      fields:
        # A response may have several evaluations, so the name is part of the id.
        id:
          - attribute(attributes, 'gen_ai.response.id')
          - &name attribute(attributes, 'gen_ai.evaluation.name')
        time: timeUnixNano
        # The score is left unread: its range and direction differ from one evaluator to the next.
        prediction: attribute(attributes, 'gen_ai.evaluation.score.label')
        evaluation: *name
      values: {fail: 1, pass: 0}
    labels:
      - topic: judge-reviews
        fields: {id: [response_id, evaluation], label: failed}
    segments: [evaluation]
    horizon: 2d
    unlabelled: unknown
