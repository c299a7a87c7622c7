# An example for the alerts in ../prometheus/rules.yml. Replace the two webhooks with your own receivers.
route:
  receiver: tickets
  # A monitor's segments, classes and streams arrive as one message.
  group_by: [alertname, namespace, job, monitor]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 1d
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 4h

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets

# A fault silences the alerts that it causes. None silences a breach of recall, which stands on its evidence.
inhibit_rules:
  # A daemon that reads nothing cannot tell whether the feeds are well.
  - source_matchers: [alertname=~"Recallwatch(Down|Stalled|KafkaUnreachable|TopicMissing|ShardsMissing)"]
    target_matchers:
      - alertname=~"Recallwatch(Lagging|LabelsMissing|PredictionsStopped|TooFewLabels|LabelsUnmatched)"
    equal: [namespace, job]
  - source_matchers: [alertname="RecallwatchLagging"]
    target_matchers: [alertname=~"Recallwatch(TooFewLabels|LabelsUnmatched)"]
    equal: [namespace, job, monitor]

  # Without predictions, labels have nothing to join.
  - source_matchers: [alertname="RecallwatchPredictionsStopped"]
    target_matchers: [alertname=~"Recallwatch(LabelsMissing|TooFewLabels|LabelsUnmatched|StoppedFlagging)"]
    equal: [namespace, job, monitor]
  - source_matchers: [alertname=~"Recallwatch(EventsRejected|DataSkipped)", stream="predictions"]
    target_matchers: [alertname="RecallwatchLabelsUnmatched"]
    equal: [namespace, job, monitor]

  # These say the same of one stream, and also what it does to the figures.
  - source_matchers: [alertname=~"Recallwatch(LabelsLost|HorizonTooShort)"]
    target_matchers: [alertname="RecallwatchLabelsUnmatched"]
    equal: [namespace, job, monitor, stream]

  # Catches that nobody confirms look like false alarms.
  - source_matchers: [alertname="RecallwatchLabelsMissing"]
    target_matchers: [alertname="RecallwatchTooFewLabels"]
    equal: [namespace, job, monitor]
  - source_matchers: [alertname="RecallwatchLabelsMissing"]
    target_matchers: [alertname=~"Recallwatch.*", objective=~".*(precision|f1)"]
    equal: [namespace, job, monitor]

  # When the whole is bad, so are its parts.
  - source_matchers: [alertname="RecallwatchObjectiveBreached"]
    target_matchers: [alertname=~"Recallwatch(Segment|Class)Breached"]
    equal: [namespace, job, monitor, objective]
