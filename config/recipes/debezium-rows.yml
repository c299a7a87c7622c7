# Predictions and reviews kept in database tables, read from Debezium's change events.
# With the JSON converter's schemas switched on, put `payload.` before each path (`$key.payload.txn_id`).
# With the flattening transform, leave out `after.` and the filters, and write `withdraw: {__deleted: true}`.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions:
      topic: shop.public.scores
      # Inserts and snapshot reads. A snapshot may repeat rows; a repeat counts once.
      filter: {op: [c, r]}
      tombstones: ignore
      fields:
        id: after.txn_id
        time: after.scored_at # TIMESTAMP is microseconds and TIMESTAMPTZ is text; both are read
        score: after.score
        # A DECIMAL(12, 2) comes as base64, and its scale stands only in the schema.
        amount: decimal(after.amount, `2`)
    labels:
      - topic: shop.public.reviews
        filter: {op: [c, u, r, d]} # t and m carry no row
        fields:
          # A delete often keeps only the primary key. If txn_id is not that, set REPLICA IDENTITY FULL.
          id: after.txn_id || before.txn_id
          # When the row changed, so that an update corrects the label and a delete withdraws it.
          time: source.ts_ms
          label: after.is_fraud # NULL withdraws the label too
        withdraw: {op: d}
        tombstones: ignore # one follows each delete
    threshold: 0.5
    horizon: 30d
    unlabelled: unknown
    cost: {currency: EUR, fn: {amount: 1}, fp: 5}
