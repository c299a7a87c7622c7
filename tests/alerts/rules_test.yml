# promtool test rules tests/alerts/rules_test.yml
# The job is called "ml", and two replicas serve most series: neither may matter.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m
group_eval_order: [recallwatch-quality, recallwatch-signals, recallwatch-feeds, recallwatch-daemon]
tests:
  - name: a breach fires at once, names the models at work, and resolves at once
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0 1 1 0}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0 1 1 0}
      - {series: 'recallwatch_objective{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0.7x30}
      - {series: 'recallwatch_objective{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0.7x30}
      - {series: 'recallwatch_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_verdict_bound{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_bound{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 412x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 412x30}
      - {series: 'recallwatch_model_outcomes{job="ml",instance="a",monitor="fraud",window="14d",model="v6",outcome="tp"}', values: 0x30}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="v6",role="deciding"}', values: 1x30}
      - {series: 'recallwatch_model_outcomes{job="ml",instance="a",monitor="fraud",window="14d",model="v7",outcome="tp"}', values: 90x30}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="v7",role="deciding"}', values: 1x30}
      - {series: 'recallwatch_model_outcomes{job="ml",instance="a",monitor="fraud",window="14d",model="v8",outcome="tp"}', values: 10x30}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="v8",role="deciding"}', values: 1x30}
      - {series: 'recallwatch_model_outcomes{job="ml",instance="a",monitor="fraud",window="14d",model="candidate",outcome="tp"}', values: 100x30}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="candidate",role="shadow"}', values: 1x30}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveBreached, eval_time: 1m, exp_alerts: []}
      - alertname: RecallwatchObjectiveBreached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: critical}
            exp_annotations:
              summary: "fraud: recall misses its objective"
              description: "In window 14d, on 412 labels, recall is 0.612 (at best 0.66), against a limit of 0.7. Models: v7, v8"
              runbook_url: docs/runbooks.md#recallwatchobjectivebreached
      - {alertname: RecallwatchObjectiveBreached, eval_time: 4m, exp_alerts: []}

  - name: precision is watched by the same rule
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="precision"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="precision"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveBreached, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchObjectiveBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: precision, severity: critical}
            exp_annotations:
              summary: "fraud: precision misses its objective"
              description: "This is the last verdict. The daemon has no figures at the moment."
              runbook_url: docs/runbooks.md#recallwatchobjectivebreached

  - name: f1 is watched by the same rule
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="f1"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="f1"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveBreached, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchObjectiveBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: "f1", severity: critical}
            exp_annotations:
              summary: "fraud: f1 misses its objective"
              description: "This is the last verdict. The daemon has no figures at the moment."
              runbook_url: docs/runbooks.md#recallwatchobjectivebreached

  - name: cost_per_prediction is watched by the same rule
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="cost_per_prediction"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="cost_per_prediction"}', values: 0 1}
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveBreached, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchObjectiveBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: cost_per_prediction, severity: critical}
            exp_annotations:
              summary: "fraud: cost_per_prediction misses its objective"
              description: "This is the last verdict. The daemon has no figures at the moment."
              runbook_url: docs/runbooks.md#recallwatchobjectivebreached

  - name: a breach stays on through a restart at another address, and does not return with the next
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 1 1 stale}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: _x10 1 0 stale}
    alert_rule_test:
      - alertname: RecallwatchObjectiveBreached
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: critical}
            exp_annotations:
              summary: "fraud: recall misses its objective"
              description: "This is the last verdict. The daemon has no figures at the moment."
              runbook_url: docs/runbooks.md#recallwatchobjectivebreached
      - {alertname: RecallwatchObjectiveBreached, eval_time: 11m, exp_alerts: []}
      - {alertname: RecallwatchObjectiveBreached, eval_time: 13m, exp_alerts: []}

  - name: a drop from the baseline, shown by its bound alone, until an objective takes over
    interval: 1m
    input_series:
      - {series: 'recallwatch_baseline_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 1 1 1 stale}
      - {series: 'recallwatch_baseline_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 1 1 1 stale}
      - {series: 'recallwatch_baseline{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0.78x30}
      - {series: 'recallwatch_baseline{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0.78x30}
      - {series: 'recallwatch_objective{job="ml",instance="a",monitor="fraud",objective="recall"}', values: _x4 0.5}
      - {series: 'recallwatch_objective{job="ml",instance="b",monitor="fraud",objective="recall"}', values: _x4 0.5}
      - {series: 'recallwatch_verdict_bound{job="ml",instance="a",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_bound{job="ml",instance="b",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 412x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="b",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 412x30}
    alert_rule_test:
      - {alertname: RecallwatchBelowBaseline, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchBelowBaseline
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: warning}
            exp_annotations:
              summary: "fraud: recall has dropped from its earlier level"
              description: "In window 14d, on 412 labels, recall is withheld (at best 0.66), against a limit of 0.78."
              runbook_url: docs/runbooks.md#recallwatchbelowbaseline
      - {alertname: RecallwatchBelowBaseline, eval_time: 4m, exp_alerts: []}

  - name: a segment, whose name stays text
    interval: 1m
    input_series:
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0 1 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0 1 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="c"}', values: 0 0 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="c"}', values: 0 0 0}
      - {series: 'recallwatch_segment_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_segment_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_segment_verdict_bound{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_segment_verdict_bound{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_segment_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 412x30}
      - {series: 'recallwatch_segment_verdict_labels{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 412x30}
      - {series: 'recallwatch_segment_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0.7x30}
      - {series: 'recallwatch_segment_verdict_limit{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0.7x30}
    alert_rule_test:
      - {alertname: RecallwatchSegmentBreached, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchSegmentBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, segment: shop, value: "a\"} {{b}}", severity: warning}
            exp_annotations:
              summary: "fraud: recall misses its objective where shop is a\"} {{b}}"
              description: "In window 14d, on 412 labels, recall is 0.612 (at best 0.66), against a limit of 0.7."
              runbook_url: docs/runbooks.md#recallwatchsegmentbreached
      - {alertname: RecallwatchSegmentBreached, eval_time: 2m, exp_alerts: []}

  - name: a class
    interval: 1m
    input_series:
      - {series: 'recallwatch_class_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse"}', values: 0 1 0}
      - {series: 'recallwatch_class_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse"}', values: 0 1 0}
      - {series: 'recallwatch_class_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_class_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_class_verdict_bound{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_class_verdict_bound{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_class_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 412x30}
      - {series: 'recallwatch_class_verdict_labels{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 412x30}
      - {series: 'recallwatch_class_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse"}', values: 0.7x30}
      - {series: 'recallwatch_class_verdict_limit{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse"}', values: 0.7x30}
    alert_rule_test:
      - {alertname: RecallwatchClassBreached, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchClassBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, class: abuse, severity: warning}
            exp_annotations:
              summary: "fraud: recall of class abuse misses its objective"
              description: "In window 14d, on 412 labels, recall is 0.612 (at best 0.66), against a limit of 0.7."
              runbook_url: docs/runbooks.md#recallwatchclassbreached
      - {alertname: RecallwatchClassBreached, eval_time: 2m, exp_alerts: []}

  - name: flagging stops, then floods
    interval: 1m
    input_series:
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",anomaly="stopped"}', values: 0 1 1 1 1 0}
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",anomaly="stopped"}', values: 0 1 1 1 1 0}
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",anomaly="flooding"}', values: 0x4 1}
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",anomaly="flooding"}', values: 0x4 1}
      - {series: 'recallwatch_flag_rate_ratio{job="ml",instance="a",monitor="fraud"}', values: 0x4 0.4}
      - {series: 'recallwatch_flag_rate_ratio{job="ml",instance="b",monitor="fraud"}', values: 0x4 0.4}
      - {series: 'recallwatch_usual_flag_rate_ratio{job="ml",instance="a",monitor="fraud"}', values: 0.02x5}
      - {series: 'recallwatch_usual_flag_rate_ratio{job="ml",instance="b",monitor="fraud"}', values: 0.02x5}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",model="v7",anomaly="stopped"}', values: 0 1 1 1 1 0}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",model="v7",anomaly="stopped"}', values: 0 1 1 1 1 0}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="v7",role="deciding"}', values: 1x5}
      - {series: 'recallwatch_model_info{job="ml",instance="b",monitor="fraud",model="v7",role="deciding"}', values: 1x5}
    alert_rule_test:
      - {alertname: RecallwatchStoppedFlagging, eval_time: 0m, exp_alerts: []}
      - alertname: RecallwatchStoppedFlagging
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, anomaly: stopped, severity: critical}
            exp_annotations:
              summary: "fraud has all but stopped flagging"
              description: "It flags 0% of predictions, against a usual 2%. Models: v7"
              runbook_url: docs/runbooks.md#recallwatchstoppedflagging
      - {alertname: RecallwatchFlooding, eval_time: 1m, exp_alerts: []}
      - {alertname: RecallwatchModelFlagRate, eval_time: 4m, exp_alerts: []}
      - {alertname: RecallwatchStoppedFlagging, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchFlooding
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, anomaly: flooding, severity: critical}
            exp_annotations:
              summary: "fraud flags far more than usual"
              description: "It flags 40% of predictions, against a usual 2%."
              runbook_url: docs/runbooks.md#recallwatchflooding

  - name: one small model stops flagging, and so does a shadow
    interval: 1m
    input_series:
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",anomaly="stopped"}', values: 0x5}
      - {series: 'recallwatch_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",anomaly="stopped"}', values: 0x5}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",model="v8",anomaly="stopped"}', values: 0 1x4}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",model="v8",anomaly="stopped"}', values: 0 1x4}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="v8",role="deciding"}', values: 1x5}
      - {series: 'recallwatch_model_info{job="ml",instance="b",monitor="fraud",model="v8",role="deciding"}', values: 1x5}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="a",monitor="fraud",model="candidate",anomaly="stopped"}', values: 0 1x4}
      - {series: 'recallwatch_model_flag_rate_anomaly{job="ml",instance="b",monitor="fraud",model="candidate",anomaly="stopped"}', values: 0 1x4}
      - {series: 'recallwatch_model_info{job="ml",instance="a",monitor="fraud",model="candidate",role="shadow"}', values: 1x5}
      - {series: 'recallwatch_model_info{job="ml",instance="b",monitor="fraud",model="candidate",role="shadow"}', values: 1x5}
      - {series: 'recallwatch_model_flag_rate_ratio{job="ml",instance="a",monitor="fraud",model="v8"}', values: 0x5}
      - {series: 'recallwatch_model_flag_rate_ratio{job="ml",instance="b",monitor="fraud",model="v8"}', values: 0x5}
      - {series: 'recallwatch_model_usual_flag_rate_ratio{job="ml",instance="a",monitor="fraud",model="v8"}', values: 0.02x5}
      - {series: 'recallwatch_model_usual_flag_rate_ratio{job="ml",instance="b",monitor="fraud",model="v8"}', values: 0.02x5}
    alert_rule_test:
      - {alertname: RecallwatchModelFlagRate, eval_time: 2m, exp_alerts: []}
      - alertname: RecallwatchModelFlagRate
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, model: "v8", anomaly: stopped, severity: warning}
            exp_annotations:
              summary: "fraud: flagging by model v8 is unusual (stopped)"
              description: "The monitor's flag rate as a whole does not show it. The model flags 0%. Usually it flags 2%."
              runbook_url: docs/runbooks.md#recallwatchmodelflagrate

  - name: a label feed dies, and the daemon restarts
    interval: 1m
    input_series:
      - {series: 'recallwatch_labels_missing{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0 1 1 1 stale _ _ 1 0x10}
      - {series: 'recallwatch_labels_missing{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0 1 1 1 stale _ _ 1 0x10}
      - {series: 'recallwatch_label_flow_ratio{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0.05x3 stale _ _ 0.05x10}
      - {series: 'recallwatch_label_flow_ratio{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0.05x3 stale _ _ 0.05x10}
    alert_rule_test:
      - {alertname: RecallwatchLabelsMissing, eval_time: 2m, exp_alerts: []}
      - alertname: RecallwatchLabelsMissing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: critical}
            exp_annotations:
              summary: "fraud: labels from reviews have stopped or thinned out"
              description: "A drop in quality would go unseen until they return. Of the labels that were due, 5% came."
              runbook_url: docs/runbooks.md#recallwatchlabelsmissing
      - alertname: RecallwatchLabelsMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: critical}
            exp_annotations:
              summary: "fraud: labels from reviews have stopped or thinned out"
              description: "A drop in quality would go unseen until they return. Of the labels that were due, 5% came."
              runbook_url: docs/runbooks.md#recallwatchlabelsmissing
      - {alertname: RecallwatchLabelsMissing, eval_time: 14m, exp_alerts: []}

  - name: predictions stop, by the daemon's own clock
    interval: 1m
    input_series:
      - {series: 'recallwatch_predictions_stopped{job="ml",instance="a",monitor="fraud"}', values: 0 1x5}
      - {series: 'recallwatch_predictions_stopped{job="ml",instance="b",monitor="fraud"}', values: 0 1x5}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 900000+60x5}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="b",monitor="fraud"}', values: 900000+60x5}
      - {series: 'recallwatch_last_arrival_timestamp_seconds{job="ml",instance="a",monitor="fraud",stream="predictions"}', values: 896580x5}
      - {series: 'recallwatch_last_arrival_timestamp_seconds{job="ml",instance="b",monitor="fraud",stream="predictions"}', values: 896580x5}
    alert_rule_test:
      - {alertname: RecallwatchPredictionsStopped, eval_time: 2m, exp_alerts: []}
      - alertname: RecallwatchPredictionsStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, severity: critical}
            exp_annotations:
              summary: "fraud: predictions have stopped"
              description: "The silence is far longer than this stream's past explains. The last one came 1h 0m 0s ago."
              runbook_url: docs/runbooks.md#recallwatchpredictionsstopped

  - name: an objective cannot be judged
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_judged{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0x70}
      - {series: 'recallwatch_objective_judged{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0x70}
      - {series: 'recallwatch_objective_judged{job="ml",instance="a",monitor="fraud",objective="precision"}', values: 1x70}
      - {series: 'recallwatch_objective_judged{job="ml",instance="b",monitor="fraud",objective="precision"}', values: 1x70}
    alert_rule_test:
      - {alertname: RecallwatchTooFewLabels, eval_time: 59m, exp_alerts: []}
      - alertname: RecallwatchTooFewLabels
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: info}
            exp_annotations:
              summary: "fraud: too few labels to judge recall"
              description: "No window has enough evidence, so this objective is not being watched."
              runbook_url: docs/runbooks.md#recallwatchtoofewlabels

  - name: an objective cannot be judged during the warm-up
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_judged{job="ml",monitor="fraud",objective="recall"}', values: 0x70}
      - {series: 'recallwatch_withheld{job="ml",monitor="fraud",window="all",metric="recall",reason="warming_up"}', values: 1x70}
    alert_rule_test:
      - alertname: RecallwatchTooFewLabels
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: info}
            exp_annotations:
              summary: "fraud: too few labels to judge recall"
              description: "The monitor is warming up, so only a breach that the labels so far prove would show. Import history to end that."
              runbook_url: docs/runbooks.md#recallwatchtoofewlabels

  - name: events are rejected, among many that are filtered
    interval: 1m
    input_series:
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+90x30}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+90x30}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="rejected"}', values: 0+10x30}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="rejected"}', values: 0+10x30}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="filtered"}', values: 0+9000x30}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="filtered"}', values: 0+9000x30}
    alert_rule_test:
      - {alertname: RecallwatchEventsRejected, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchEventsRejected
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: warning}
            exp_annotations:
              summary: "fraud: events from reviews cannot be read"
              description: "10% of the last 15 minutes' events were rejected, and are in no figure."
              runbook_url: docs/runbooks.md#recallwatcheventsrejected

  - name: old rejections do not return when a crash steps the counters back
    interval: 1m
    input_series:
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="accepted"}', values: 9000+1000x9 17900+1000x20}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="accepted"}', values: 9000+1000x9 17900+1000x20}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="rejected"}', values: 5000+1x9 5008+1x20}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="rejected"}', values: 5000+1x9 5008+1x20}
    alert_rule_test:
      - {alertname: RecallwatchEventsRejected, eval_time: 20m, exp_alerts: []}

  - name: recent labels find no prediction
    interval: 1m
    input_series:
      - {series: 'recallwatch_recent_labels{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 200x20}
      - {series: 'recallwatch_recent_labels{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 200x20}
      - {series: 'recallwatch_recent_labels_unmatched{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0 50x20}
      - {series: 'recallwatch_recent_labels_unmatched{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0 50x20}
    alert_rule_test:
      - {alertname: RecallwatchLabelsUnmatched, eval_time: 15m, exp_alerts: []}
      - alertname: RecallwatchLabelsUnmatched
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: warning}
            exp_annotations:
              summary: "fraud: labels from reviews find no prediction"
              description: "25% of recent labels have an id that no prediction has, and are in no figure."
              runbook_url: docs/runbooks.md#recallwatchlabelsunmatched

  - name: labels from before the history, and a stray few, raise nothing
    interval: 1m
    input_series:
      - {series: 'recallwatch_labels_unmatched{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 5000x20}
      - {series: 'recallwatch_labels_unmatched{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 5000x20}
      - {series: 'recallwatch_recent_labels{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 4x20}
      - {series: 'recallwatch_recent_labels{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 4x20}
      - {series: 'recallwatch_recent_labels_unmatched{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 2x20}
      - {series: 'recallwatch_recent_labels_unmatched{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 2x20}
    alert_rule_test:
      - {alertname: RecallwatchLabelsUnmatched, eval_time: 20m, exp_alerts: []}

  - name: events are too old to count
    interval: 1m
    input_series:
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+90x30}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+90x30}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="expired"}', values: 0+10x30}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="expired"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: RecallwatchEventsExpired, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchEventsExpired
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: warning}
            exp_annotations:
              summary: "fraud: events from reviews are too old to count"
              description: "10% of the last hour's events were for a time that has been forgotten, and are in no figure."
              runbook_url: docs/runbooks.md#recallwatcheventsexpired

  - name: labels are lost for several causes
    interval: 1m
    input_series:
      - {series: 'recallwatch_labels_lost{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0 1x20}
      - {series: 'recallwatch_labels_lost{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0 1x20}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="a",monitor="fraud",stream="reviews",cause="unmatched"}', values: 0 40x20}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="b",monitor="fraud",stream="reviews",cause="unmatched"}', values: 0 40x20}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="a",monitor="fraud",stream="reviews",cause="misdated"}', values: 0 7x20}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="b",monitor="fraud",stream="reviews",cause="misdated"}', values: 0 7x20}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="a",monitor="fraud",stream="reviews",cause="expired"}', values: 0x21}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="b",monitor="fraud",stream="reviews",cause="expired"}', values: 0x21}
    alert_rule_test:
      - {alertname: RecallwatchLabelsLost, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchLabelsLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: warning}
            exp_annotations:
              summary: "fraud: labels from reviews did not count"
              description: "The figures that they could change are less sure, or withheld. 7 were misdated. 40 were unmatched."
              runbook_url: docs/runbooks.md#recallwatchlabelslost

  - name: labels come after the horizon
    interval: 1m
    input_series:
      - {series: 'recallwatch_horizon_too_short{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0 1x20}
      - {series: 'recallwatch_horizon_too_short{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0 1x20}
      - {series: 'recallwatch_late_labels_ratio{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: _ 0.16x20}
      - {series: 'recallwatch_late_labels_ratio{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: _ 0.16x20}
      - {series: 'recallwatch_recall_with_late_labels_ratio{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: _ 0.771x20}
      - {series: 'recallwatch_recall_with_late_labels_ratio{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: _ 0.771x20}
      - {series: 'recallwatch_sufficient_horizon_seconds{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: _ 5184000x20}
      - {series: 'recallwatch_sufficient_horizon_seconds{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: _ 5184000x20}
    alert_rule_test:
      - {alertname: RecallwatchHorizonTooShort, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchHorizonTooShort
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: warning}
            exp_annotations:
              summary: "fraud: the horizon is too short for reviews"
              description: "16% of its positives come too late to count. With them, recall would be 0.771. A horizon of about 60d 0h 0m 0s would do."
              runbook_url: docs/runbooks.md#recallwatchhorizontooshort

  - name: a healthy stream with a few strays of every fate raises nothing
    interval: 1m
    input_series:
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+1000x70}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="accepted"}', values: 0+1000x70}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="duplicate"}', values: 0+500x70}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="duplicate"}', values: 0+500x70}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="filtered"}', values: 0+9000x70}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="filtered"}', values: 0+9000x70}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="expired"}', values: 0+1x70}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="expired"}', values: 0+1x70}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="reviews",fate="rejected"}', values: 0+1x70}
      - {series: 'recallwatch_events_total{job="ml",instance="b",monitor="fraud",stream="reviews",fate="rejected"}', values: 0+1x70}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="a",monitor="fraud",stream="reviews",reason="retention"}', values: 0x70}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="b",monitor="fraud",stream="reviews",reason="retention"}', values: 0x70}
      - {series: 'recallwatch_labels_lost{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0x70}
      - {series: 'recallwatch_labels_lost{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0x70}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="a",monitor="fraud",stream="reviews",cause="unmatched"}', values: 3x70}
      - {series: 'recallwatch_recent_lost_labels{job="ml",instance="b",monitor="fraud",stream="reviews",cause="unmatched"}', values: 3x70}
      - {series: 'recallwatch_horizon_too_short{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0x70}
      - {series: 'recallwatch_horizon_too_short{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0x70}
      - {series: 'recallwatch_labels_past_horizon{job="ml",instance="a",monitor="fraud",stream="reviews"}', values: 0+1x70}
      - {series: 'recallwatch_labels_past_horizon{job="ml",instance="b",monitor="fraud",stream="reviews"}', values: 0+1x70}
    alert_rule_test:
      - {alertname: RecallwatchEventsExpired, eval_time: 65m, exp_alerts: []}
      - {alertname: RecallwatchEventsRejected, eval_time: 65m, exp_alerts: []}
      - {alertname: RecallwatchDataSkipped, eval_time: 65m, exp_alerts: []}
      - {alertname: RecallwatchLabelsLost, eval_time: 65m, exp_alerts: []}
      - {alertname: RecallwatchHorizonTooShort, eval_time: 65m, exp_alerts: []}

  - name: records are lost while the daemon runs
    interval: 1m
    input_series:
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="a",monitor="fraud",stream="reviews",reason="retention"}', values: 0x70 300x80}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="b",monitor="fraud",stream="reviews",reason="retention"}', values: 0x70 300x80}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="a",monitor="fraud",stream="reviews",reason="truncated"}', values: 0x150}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="b",monitor="fraud",stream="reviews",reason="truncated"}', values: 0x150}
    alert_rule_test:
      - {alertname: RecallwatchDataSkipped, eval_time: 70m, exp_alerts: []}
      - alertname: RecallwatchDataSkipped
        eval_time: 71m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: critical}
            exp_annotations:
              summary: "fraud: records of reviews were lost before they could be read"
              description: "300 offsets were skipped. Figures for that time lack them."
              runbook_url: docs/runbooks.md#recallwatchdataskipped
      - {alertname: RecallwatchDataSkipped, eval_time: 140m, exp_alerts: []}

  - name: the loss is there on the first scrape
    interval: 1m
    input_series:
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="a",monitor="fraud",stream="reviews",reason="retention"}', values: _x5 7x5}
      - {series: 'recallwatch_skipped_records_total{job="ml",instance="b",monitor="fraud",stream="reviews",reason="retention"}', values: _x5 7x5}
    alert_rule_test:
      - alertname: RecallwatchDataSkipped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: critical}
            exp_annotations:
              summary: "fraud: records of reviews were lost before they could be read"
              description: "7 offsets were skipped. Figures for that time lack them."
              runbook_url: docs/runbooks.md#recallwatchdataskipped

  - name: one replica goes, then the last, with its target
    interval: 1m
    input_series:
      - {series: 'recallwatch_build_info{job="ml",instance="a",version="1"}', values: 1 stale}
      - {series: 'recallwatch_build_info{job="ml",instance="b",version="1"}', values: 1x10 stale}
      - {series: 'up{job="ml",instance="a"}', values: 1 0x30}
      - {series: 'up{job="other",instance="c"}', values: 0x30}
      - {series: 'recallwatch_monitor_info{job="ml",instance="b",monitor="fraud"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: RecallwatchDown, eval_time: 10m, exp_alerts: []}
      - {alertname: RecallwatchDown, eval_time: 13m, exp_alerts: []}
      - alertname: RecallwatchDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: ml, severity: critical}
            exp_annotations:
              summary: "recallwatch is down (job ml)"
              description: "No replica can be scraped, so none of its models is being watched."
              runbook_url: docs/runbooks.md#recallwatchdown
      - {alertname: RecallwatchMonitorGone, eval_time: 20m, exp_alerts: []}

  - name: a daemon that never answered
    interval: 1m
    input_series:
      - {series: 'up{job="recallwatch",instance="a"}', values: 0x5}
    alert_rule_test:
      - alertname: RecallwatchDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: recallwatch, severity: critical}
            exp_annotations:
              summary: "recallwatch is down (job recallwatch)"
              description: "No replica can be scraped, so none of its models is being watched."
              runbook_url: docs/runbooks.md#recallwatchdown

  - name: one of two daemons in a job goes, and the other drops a monitor on purpose
    interval: 1m
    input_series:
      - {series: 'recallwatch_build_info{job="ml",instance="a",version="1"}', values: 1 stale}
      - {series: 'recallwatch_monitor_info{job="ml",instance="a",monitor="fraud"}', values: 1 stale}
      - {series: 'recallwatch_build_info{job="ml",instance="b",version="1"}', values: 1x10}
      - {series: 'recallwatch_monitor_info{job="ml",instance="b",monitor="spam"}', values: 1x10}
      - {series: 'recallwatch_monitor_info{job="ml",instance="b",monitor="retired"}', values: 1 stale}
    alert_rule_test:
      - {alertname: RecallwatchMonitorGone, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchMonitorGone
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, severity: warning}
            exp_annotations:
              summary: "fraud is no longer served"
              description: "The daemon that served it is gone or still starting, and no other in its job has it."
              runbook_url: docs/runbooks.md#recallwatchmonitorgone

  - name: the figures stop moving
    interval: 1m
    input_series:
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 0+60x10 600x20}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="b",monitor="fraud"}', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: RecallwatchStalled, eval_time: 15m, exp_alerts: []}
      - alertname: RecallwatchStalled
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: ml, severity: critical}
            exp_annotations:
              summary: "recallwatch serves stale figures (job ml)"
              description: "It answers scrapes, but has not worked out new figures for ten minutes."
              runbook_url: docs/runbooks.md#recallwatchstalled

  - name: one replica loses Kafka, then both
    interval: 1m
    input_series:
      - {series: 'recallwatch_kafka_connected{job="ml",instance="a"}', values: 0x20}
      - {series: 'recallwatch_kafka_connected{job="ml",instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: RecallwatchKafkaUnreachable, eval_time: 14m, exp_alerts: []}
      - alertname: RecallwatchKafkaUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ml, severity: critical}
            exp_annotations:
              summary: "recallwatch cannot reach Kafka (job ml)"
              description: "It keeps trying, and will go on from where it stopped."
              runbook_url: docs/runbooks.md#recallwatchkafkaunreachable

  - name: a topic is missing, then created
    interval: 1m
    input_series:
      - {series: 'recallwatch_topic_missing{job="ml",instance="a",topic="reviews"}', values: 1x6 stale}
      - {series: 'recallwatch_topic_missing{job="ml",instance="b",topic="reviews"}', values: 1x6 stale}
    alert_rule_test:
      - alertname: RecallwatchTopicMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: ml, topic: reviews, severity: critical}
            exp_annotations:
              summary: "recallwatch cannot find the topic reviews"
              description: "The topic does not exist, or the daemon may not see it."
              runbook_url: docs/runbooks.md#recallwatchtopicmissing
      - {alertname: RecallwatchTopicMissing, eval_time: 7m, exp_alerts: []}

  - name: a monitor waits briefly, and later for long
    interval: 1m
    input_series:
      - {series: 'recallwatch_monitor_stopped{job="ml",monitor="fraud",stream="predictions",reason="registry"}', values: 1 stale _x3 1x5}
    alert_rule_test:
      - {alertname: RecallwatchMonitorStopped, eval_time: 3m, exp_alerts: []}
      - alertname: RecallwatchMonitorStopped
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, reason: registry, severity: critical}
            exp_annotations:
              summary: "fraud has stopped, so it has no current figures (cause: registry)"
              description: Other monitors go on, and its events wait in their topics. The status page and the log say what it needs.
              runbook_url: docs/runbooks.md#recallwatchmonitorstopped

  - name: shards move quickly, then stay away
    interval: 1m
    input_series:
      - {series: 'recallwatch_shards_behind{job="ml",instance="a"}', values: 0 2 2 0x6 3x10}
      - {series: 'recallwatch_shards_behind{job="ml",instance="b"}', values: 0 2 2 0x6 3x10}
    alert_rule_test:
      - {alertname: RecallwatchShardsMissing, eval_time: 7m, exp_alerts: []}
      - alertname: RecallwatchShardsMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ml, severity: critical}
            exp_annotations:
              summary: "recallwatch lacks part of its counts (job ml)"
              description: "Shards missing or behind: 3. Estimates are withheld until they are back."
              runbook_url: docs/runbooks.md#recallwatchshardsmissing

  - name: a fast clock is no lag, but falling behind it is
    interval: 1m
    input_series:
      - {series: 'recallwatch_caught_up{job="ml",instance="a"}', values: 1x50}
      - {series: 'recallwatch_caught_up{job="ml",instance="b"}', values: 1x50}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 0+86400x50}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="b",monitor="fraud"}', values: 0+86400x50}
      - {series: 'recallwatch_read_up_to_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 0+86400x20 1810800+86400x29}
      - {series: 'recallwatch_read_up_to_timestamp_seconds{job="ml",instance="b",monitor="fraud"}', values: 0+86400x20 1810800+86400x29}
    alert_rule_test:
      - {alertname: RecallwatchLagging, eval_time: 35m, exp_alerts: []}
      - alertname: RecallwatchLagging
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, severity: warning}
            exp_annotations:
              summary: "fraud: the daemon is behind its topics"
              description: "It is 1h 0m 0s behind. Estimates are withheld or late until it has caught up."
              runbook_url: docs/runbooks.md#recallwatchlagging

  - name: it never catches up
    interval: 1m
    input_series:
      - {series: 'recallwatch_withheld{job="ml",instance="a",monitor="fraud",window="all",metric="recall",reason="behind"}', values: 1x20}
      - {series: 'recallwatch_withheld{job="ml",instance="b",monitor="fraud",window="all",metric="recall",reason="behind"}', values: 1x20}
      - {series: 'recallwatch_caught_up{job="ml",instance="a"}', values: 0x20}
      - {series: 'recallwatch_caught_up{job="ml",instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: RecallwatchLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, severity: warning}
            exp_annotations:
              summary: "fraud: the daemon is behind its topics"
              description: "Estimates are withheld or late until it has caught up."
              runbook_url: docs/runbooks.md#recallwatchlagging

  - name: one replica refuses a reload
    interval: 1m
    input_series:
      - {series: 'recallwatch_reload_failed{job="ml",instance="a"}', values: 0x5 1x10}
      - {series: 'recallwatch_reload_failed{job="ml",instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: RecallwatchReloadFailed, eval_time: 10m, exp_alerts: []}
      - alertname: RecallwatchReloadFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: ml, severity: warning}
            exp_annotations:
              summary: "recallwatch refused its new configuration (job ml)"
              description: "The earlier settings still apply. The log says what is wrong with the new ones."
              runbook_url: docs/runbooks.md#recallwatchreloadfailed
