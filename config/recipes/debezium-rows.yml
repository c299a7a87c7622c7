# Predictions and reviews kept in database tables, read from Debezium's change events.
# With the JSON converter's schemas switched on, put `payload.` before each path (`$key.payload.txn_id`).
# With the flattening transform, set its `delete.tombstone.handling.mode` to `rewrite`, or deletes are lost,
# and its `add.fields` to `op,source.ts_ms,source.lsn`. Then leave out `after.` and `before.`, and write
# `__op`, `__source_ts_ms` and `__source_lsn` for `op`, `source.ts_ms` and `source.lsn`.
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
        # t and m carry no row, and a snapshot's row without a verdict has nothing to say.
        filter: contains(['c', 'u', 'd'], op) || op == 'r' && after.is_fraud != `null`
        fields:
          # A delete often keeps only the primary key. If txn_id is not that, set REPLICA IDENTITY FULL.
          id: after.txn_id || before.txn_id
          # When the row changed, so that an update corrects the label and a delete withdraws it. In a
          # snapshot source.ts_ms is the snapshot's own time, so name the column that dates the verdict.
          time: if(op == 'r', after.reviewed_at, source.ts_ms)
          # The changes of one transaction share their time. On MySQL, write source.pos.
          order: source.lsn
          label: after.is_fraud # NULL withdraws the label too
        withdraw: {op: d}
        tombstones: ignore # one follows each delete
    threshold: 0.5
    horizon: 30d
    unlabelled: unknown
    cost: {currency: EUR, fn: {amount: 1}, fp: 5}
