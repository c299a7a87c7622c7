# Card fraud, with Stripe's webhook events as labels. Each message is one event, as Stripe posts it.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions:
      topic: payment-scores
      # {"charge": "ch_71", "time": "...", "score": 0.93, "amount": 12999, "currency": "usd"}
      fields: {id: charge}
      # Stripe counts in minor units, and the yen has none. Each factor also converts to the cost's
      # currency; an amount in a currency that is not listed counts as missing.
      amount_scale: {USD: 0.01, EUR: 0.011, JPY: 0.0065}
    labels:
      - name: disputes
        topic: stripe-events
        filter:
          type: [charge.dispute.created, charge.dispute.updated, charge.dispute.closed]
          # The reason says whether fraud was claimed. The status says only who keeps the money, so a
          # dispute that was won still counts.
          data.object.reason: fraudulent
          # Only what says that it is a test is left out, so events that were trimmed still count.
          livemode: [true, null]
          data.object.livemode: [true, null]
        fields: &stripe_fields
          # The charge is an id, or an object where it was expanded.
          id: data.object.charge.id || data.object.charge
          time: created # the event's, in seconds
          label: {constant: true}
        positives_only: true
      - name: early-warnings
        topic: stripe-events
        filter:
          type: radar.early_fraud_warning.created
          livemode: [true, null]
          data.object.livemode: [true, null]
        fields: *stripe_fields
        positives_only: true
    threshold: 0.8
    horizon: 120d
    # A good payment sends nothing, and a blocked one can never be disputed.
    unlabelled: {flagged: unknown, passed: negative}
    cost: {currency: USD, fn: {fixed: 15, amount: 1}, fp: 5}
