# No Kafka. A service posts its decisions, and each night a job sends the chargebacks in a PostgreSQL.
config: |
  http:
    tokens_over_plain_http: true # Only where the pods' network is encrypted. Otherwise set http.tls.
  monitors:
    fraud:
      labels: [{name: chargebacks, positives_only: true}]
      horizon: 120d
      unlabelled: {flagged: unknown, passed: negative}
secrets:
  env: [recallwatch-token] # with the key RECALLWATCH_HTTP__INGEST_TOKEN
sends:
  chargebacks:
    schedule: "30 2 * * *"
    stream: chargebacks
    export:
      image: postgres:17
      envFrom:
        - secretRef: {name: warehouse} # with the keys PGHOST, PGUSER, PGPASSWORD and PGDATABASE
      command:
        - sh
        - -ec
        - |
          psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 <<'END'
          SELECT max(loaded_at) AS through FROM disputes \gset
          COPY (
            SELECT coalesce(charges.decision_id, 'charge:' || disputes.charge_id) AS id,
                   disputes.opened_at AS time, 1 AS label
            FROM disputes LEFT JOIN charges ON charges.id = disputes.charge_id
            WHERE disputes.reason = 'fraudulent' AND disputes.loaded_at > now() - interval '30 days'
          ) TO STDOUT (FORMAT csv, HEADER) \g /export/rows
          \out /export/complete-through
          \qecho :through
          END
