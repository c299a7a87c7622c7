# An automatic judge whose verdicts are OpenTelemetry GenAI evaluation events, as OTLP JSON logs, against
# reviewers' verdicts: {"response_id": "resp-71", "evaluation": "grounded", "failed": true}.
# Where an evaluation names no response, its review gives the evaluated span as "span_id" instead.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  judge:
    predictions:
      topic: otlp-logs
      each: resourceLogs[].scopeLogs[].logRecords[]
      # `error.type` says that the evaluation broke, not that the response failed. An evaluation with a
      # score and no label has given no verdict. Older exporters put the event's name in an attribute.
      filter: >-
        (eventName || attribute(attributes, 'event.name')) == 'gen_ai.evaluation.result' &&
        !attribute(attributes, 'error.type') && attribute(attributes, 'gen_ai.evaluation.score.label')
      fields:
        # A response may have several evaluations, so the name is part of the id.
        id:
          - attribute(attributes, 'gen_ai.response.id') || spanId
          - &name attribute(attributes, 'gen_ai.evaluation.name')
        time: timeUnixNano
        # The score is left unread: its range and direction differ from one evaluator to the next.
        prediction: attribute(attributes, 'gen_ai.evaluation.score.label')
        evaluation: *name
      # These are the convention's examples. Add the labels of your own evaluators.
      values: {fail: 1, incorrect: 1, not_relevant: 1, pass: 0, correct: 0, relevant: 0}
    labels:
      - topic: judge-reviews
        fields: {id: [response_id || span_id, evaluation], label: failed}
    segments: [evaluation]
    horizon: 2d
    unlabelled: unknown
