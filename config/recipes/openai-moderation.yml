# OpenAI-style moderation responses, logged as they come, against reviewers' verdicts:
# {"id": "modr-5", "input": 0, "categories": ["harassment"]}, where an empty list means harmless.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  # Was it right to flag at all?
  moderation:
    predictions:
      topic: moderation-results
      each: results # one for each input, under a single id
      fields:
        id: &result_id [$message.id, $index]
        model: $message.model
        prediction: flagged # there is no overall score
    labels:
      - topic: moderation-reviews
        fields:
          id: &review_id [id, input || `0`]
          label: length(categories) > `0`
    horizon: 2d
    unlabelled: unknown

  # Was it right about each category?
  moderation-categories:
    task: multilabel
    predictions:
      topic: moderation-results
      each: results
      fields:
        id: *result_id
        model: $message.model
        # A map of booleans, in which null is no. To decide by thresholds of your own instead, write
        # `score: category_scores` here and `threshold: {harassment: 0.3, "*": 0.5}` for the monitor.
        prediction: categories
      # The Python SDK's model_dump() spells these with underscores. The API's own spelling needs no entry.
      values: &api_spelling
        harassment_threatening: harassment/threatening
        hate_threatening: hate/threatening
        illicit_violent: illicit/violent
        self_harm: self-harm
        self_harm_instructions: self-harm/instructions
        self_harm_intent: self-harm/intent
        sexual_minors: sexual/minors
        violence_graphic: violence/graphic
    labels:
      - topic: moderation-reviews
        fields: {id: *review_id, label: categories}
        values: *api_spelling
    horizon: 2d
    unlabelled: unknown
