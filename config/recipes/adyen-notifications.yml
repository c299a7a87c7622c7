# Card fraud, with Adyen's standard notifications as labels. Each message is one webhook body.
kafka:
  bootstrap_servers: localhost:9092
monitors:
  fraud:
    predictions:
      topic: payment-scores
      # {"pspReference": "PAY0000000000071", "score": 0.93, "amount": {"value": 12999, "currency": "EUR"}}
      fields: {id: pspReference, amount: amount.value, currency: amount.currency}
      amount_scale: {EUR: 0.01, GBP: 0.0115} # minor units, in euros
    labels:
      - name: fraud-disputes
        topic: adyen-notifications
        each: notificationItems[].NotificationRequestItem
        # `live` and `success` are text. Reason codes differ by card scheme and may be padded: list the
        # ones that you treat as fraud. CHARGEBACK_REVERSED returns the money but not the claim.
        filter: >-
          $message.live == 'true' && success == 'true' && (
            eventCode == 'NOTIFICATION_OF_FRAUD' ||
            contains(['NOTIFICATION_OF_CHARGEBACK', 'CHARGEBACK', 'SECOND_CHARGEBACK'], eventCode) &&
            contains(
              [['mc', '4837'], ['visa', '10.4']],
              [additionalData.chargebackSchemeCode, trim(additionalData.chargebackReasonCode)]
            )
          )
        fields:
          # The payment. pspReference names the dispute, except in a SECOND_CHARGEBACK that has no
          # originalReference. Adyen adds one there if you switch that on in the webhook's settings.
          id: originalReference || eventCode == 'SECOND_CHARGEBACK' && pspReference || `null`
          time: eventDate
          label: {constant: true}
        positives_only: true
    threshold: 0.8
    horizon: 120d
    # A good payment sends nothing, and a blocked one can never be disputed.
    unlabelled: {flagged: unknown, passed: negative}
    cost: {currency: EUR, fn: {fixed: 15, amount: 1}, fp: 5}
