# A KServe model whose inference logger writes CloudEvents to Kafka, with the V2 protocol.
# Callers must send their own Ce-Id: an id that KServe invents is one that no label will carry.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions:
      topic: inference-logs
      # Requests share the id and the topic, and so may a transformer's responses.
      # An attribute is a header, or in a structured CloudEvent a field beside `data`.
      filter:
        $headers.ce_type || $message.type: org.kubeflow.serving.inference.response
        $headers.ce_component || $message.component: predictor
      # One event for each row of the tensor named proba. For V1 bodies: `each: predictions`.
      each: rows((outputs || data.outputs)[?name == 'proba'] | [0])
      fields:
        id: [$headers.ce_id || $message.id, $index] # rows have no ids of their own
        model: $message.model_name || $message.data.model_name
        score: "[-1]" # the last column is the positive class
    labels:
      - topic: outcomes
        # {"request_id": "7c1e", "row": 1, "label": true}; the row may be left out for a single one
        fields:
          id: [request_id, row || `0`]
    threshold: 0.5
    horizon: 7d
    unlabelled: unknown
