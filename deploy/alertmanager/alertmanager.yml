# An example for the alerts in ../prometheus/rules.yml. Replace the two webhooks with your own receivers.
# Until then, print_alerts.py shows what they would get.
templates: [recallwatch.tmpl]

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
  # To use Slack, give its incoming webhook here and name this receiver in a route above.
  - name: slack
    slack_configs:
      - api_url: http://127.0.0.1:5001/slack
        send_resolved: true
        title: '{{ template "recallwatch.title" . }}'
        title_link: '{{ template "recallwatch.link" . }}'
        text: '{{ template "recallwatch.slack" . }}'

# A fault silences the alerts that it causes. None silences a breach of recall, which stands on its evidence.
# A breach of the whole silences no segment, class or model, since one of those may be its cause.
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

  # A source that is missing, or whose labels do not count, has thinned out too.
  - source_matchers: [alertname=~"Recallwatch(LabelsMissing|LabelsLost)"]
    target_matchers: [alertname="RecallwatchLabelsThinned"]
    equal: [namespace, job, monitor, stream]

  # Catches that nobody confirms look like false alarms.
  - source_matchers: [alertname="RecallwatchLabelsMissing"]
    target_matchers: [alertname="RecallwatchTooFewLabels"]
    equal: [namespace, job, monitor]
  - source_matchers: [alertname="RecallwatchLabelsMissing"]
    target_matchers: [alertname=~"Recallwatch.*", objective=~".*(precision|f1)"]
    equal: [namespace, job, monitor]
