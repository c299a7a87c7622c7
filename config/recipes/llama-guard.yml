# Llama Guard 3's generated text, keyed by the request's id, against reviewers' verdicts:
# {"id": "req-7", "hazards": ["S1"]}, where an empty list means safe.
# If the text is a field of a JSON message, remove `format` and write that field in the place of @.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  guard:
    predictions:
      topic: guard-verdicts
      format: text
      fields:
        id: $key
        # Whole words, since "unsafe" contains "safe". Any other text is rejected, not taken as safe.
        # The answer ends where a special token such as <|eot_id|> begins.
        prediction: >-
          words(split(@, '<')[0]) |
          if(@ == `["safe"]`, 'safe', if([0] == 'unsafe', 'unsafe', 'unreadable'))
      values: {unsafe: 1, safe: 0}
    labels:
      - topic: guard-reviews
        fields: {label: length(hazards) > `0`}
    horizon: 1d
    unlabelled: unknown

  guard-hazards:
    task: multilabel
    classes: [S1, S2, S3, S4, S5, S6, S7, S8, S9, S10, S11, S12, S13, S14] # other versions differ
    predictions:
      topic: guard-verdicts
      format: text
      fields:
        id: $key
        # The words after "unsafe". "unreadable" is not among the classes, so it is rejected.
        prediction: >-
          words(split(@, '<')[0]) |
          if(@ == `["safe"]`, `[]`, [0] == 'unsafe' && [1:] || 'unreadable')
    labels:
      - topic: guard-reviews
        fields: {label: hazards}
    horizon: 1d
    unlabelled: unknown
