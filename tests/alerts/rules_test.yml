# promtool test rules tests/alerts/rules_test.yml
# The job is called "ml", and two replicas serve most series: neither may matter.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m
group_eval_order: [recallwatch-quality, recallwatch-signals, recallwatch-feeds, recallwatch-daemon]
tests:
  - name: a breach fires at once, with its figure, onset, cause and links, and resolves at once
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0 1 1 0}
      - {series: 'recallwatch_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0 1 1 0}
      - {series: 'recallwatch_page_info{job="ml",instance="a",monitor="fraud",url="https://ml.example.org/watch"}', values: 1x30}
      - {series: 'recallwatch_page_info{job="ml",instance="b",monitor="fraud",url="https://ml.example.org/watch"}', values: 1x30}
      - {series: 'recallwatch_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.7x30}
      - {series: 'recallwatch_verdict_limit{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.7x30}
      - {series: 'recallwatch_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_verdict_lower{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.55x30}
      - {series: 'recallwatch_verdict_lower{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.55x30}
      - {series: 'recallwatch_verdict_upper{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_upper{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 412x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="b",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 412x30}
      - {series: 'recallwatch_incident_onset_timestamp_seconds{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 1780272000x30}
      - {series: 'recallwatch_incident_onset_timestamp_seconds{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 1780272000x30}
      - {series: 'recallwatch_incident_cause_ratio{job="ml",instance="a",monitor="fraud",objective="recall",rank="1",cause="model v8"}', values: 0.91x30}
      - {series: 'recallwatch_incident_cause_ratio{job="ml",instance="b",monitor="fraud",objective="recall",rank="1",cause="model v8"}', values: 0.91x30}
      - {series: 'recallwatch_incident_cause_ratio{job="ml",instance="a",monitor="fraud",objective="recall",rank="2",cause="channel=app"}', values: 0.4x30}
      - {series: 'recallwatch_incident_cause_ratio{job="ml",instance="b",monitor="fraud",objective="recall",rank="2",cause="channel=app"}', values: 0.4x30}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveBreached, eval_time: 1m, exp_alerts: []}
      - {alertname: RecallwatchObjectiveBreached, eval_time: 4m, exp_alerts: []}
      - alertname: RecallwatchObjectiveBreached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: critical}
            exp_annotations:
              summary: "fraud: recall misses its objective"
              description: "Over the last 14d, recall is 61.2% (95% interval 55.0% to 66.0%), against an objective of 70.0%. That rests on 412 labels. It began around 2026-06-01 00:00 UTC. The likeliest cause is model v8. It explains 91% of the change."
              advice: &objectivebreached If a new model version is the cause, roll it back. After any other fix, set objectives.since to its time and send the daemon SIGHUP.
              page_url: https://ml.example.org/watch/?monitor=fraud&window=14d
              runbook_url: https://ml.example.org/watch/runbooks#recallwatchobjectivebreached

  - name: a drop is suspected, and later seems fixed
    interval: 1m
    input_series:
      - {series: 'recallwatch_objective_suspected{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 1 0 0 0}
      - {series: 'recallwatch_objective_suspected{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 1 0 0 0}
      - {series: 'recallwatch_objective_recovering{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 0 0 1 0}
      - {series: 'recallwatch_objective_recovering{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 0 0 1 0}
      - {series: 'recallwatch_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 0.7x30}
      - {series: 'recallwatch_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: 1x30}
      - {series: 'recallwatch_verdict_since_timestamp_seconds{job="ml",instance="a",monitor="fraud",objective="recall",kind="objective",window="14d"}', values: _x3 1780358400 1780358400}
      - {series: 'recallwatch_incident_onset_timestamp_seconds{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 1780272000x30}
    alert_rule_test:
      - {alertname: RecallwatchObjectiveSuspected, eval_time: 0m, exp_alerts: []}
      - {alertname: RecallwatchObjectiveSuspected, eval_time: 2m, exp_alerts: []}
      - alertname: RecallwatchObjectiveSuspected
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: warning}
            exp_annotations:
              summary: "fraud: early signs that recall has got worse, which may be harmless"
              description: "Over the last 14d, recall is not known yet, against an objective of 70.0%. That rests on 1 label. It began around 2026-06-01 00:00 UTC. No model version, segment or class stands out."
              advice: Check recent deployments now. Nobody is paged unless more labels bear this out.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectivesuspected
      - {alertname: RecallwatchObjectiveRecovering, eval_time: 2m, exp_alerts: []}
      - {alertname: RecallwatchObjectiveRecovering, eval_time: 4m, exp_alerts: []}
      - alertname: RecallwatchObjectiveRecovering
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, severity: warning}
            exp_annotations:
              summary: "fraud: recall seems fixed, and labels have yet to confirm it"
              description: "Since 2026-06-02 00:00 UTC, recall is not known yet, against an objective of 70.0%. That rests on 1 label. It began around 2026-06-01 00:00 UTC. No model version, segment or class stands out."
              advice: Wait for labels to confirm the fix. You are paged again if they show that it failed.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectiverecovering

  - name: a canary misses the objective, and is then retired
    interval: 1m
    input_series:
      - {series: 'recallwatch_model_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",model="v8"}', values: 0 1 stale}
      - {series: 'recallwatch_model_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",model="v8"}', values: 0 1 stale}
      - {series: 'recallwatch_retired_model_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",model="v8"}', values: _x2 1x10}
      - {series: 'recallwatch_retired_model_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",model="v8"}', values: _x2 1x10}
      - {series: 'recallwatch_model_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",model="v8",window="all"}', values: 0.7x30}
      - {series: 'recallwatch_model_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",model="v8",window="all"}', values: 0.4x30}
      - {series: 'recallwatch_model_verdict_labels{job="ml",instance="a",monitor="fraud",objective="recall",model="v8",window="all"}', values: 90x30}
    alert_rule_test:
      - {alertname: RecallwatchModelBreached, eval_time: 0m, exp_alerts: []}
      - {alertname: RecallwatchModelBreached, eval_time: 9m, exp_alerts: []}
      - alertname: RecallwatchModelBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, model: v8, severity: warning}
            exp_annotations:
              summary: "fraud: recall of the live model v8 misses its objective"
              description: "Over all predictions, recall for model v8 is 40.0%, against an objective of 70.0%. That rests on 90 labels."
              advice: Halt the rollout of this version, or roll it back.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchmodelbreached
      - {alertname: RecallwatchRetiredModelBreached, eval_time: 1m, exp_alerts: []}
      - alertname: RecallwatchRetiredModelBreached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, model: v8, severity: warning}
            exp_annotations:
              summary: "fraud: recall of the retired model v8 missed its objective"
              description: "Over all predictions, recall for model v8 is 40.0%, against an objective of 70.0%. That rests on 90 labels."
              advice: Do not deploy this version again as it is, and review the items that it decided.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchretiredmodelbreached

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
              description: "The daemon has no figures at the moment. This is what it last reported."
              advice: *objectivebreached
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectivebreached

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
              description: "The daemon has no figures at the moment. This is what it last reported."
              advice: *objectivebreached
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectivebreached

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
              description: "The daemon has no figures at the moment. This is what it last reported."
              advice: *objectivebreached
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectivebreached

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
              description: "The daemon has no figures at the moment. This is what it last reported."
              advice: *objectivebreached
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchobjectivebreached
      - {alertname: RecallwatchObjectiveBreached, eval_time: 11m, exp_alerts: []}
      - {alertname: RecallwatchObjectiveBreached, eval_time: 13m, exp_alerts: []}

  - name: a drop from the baseline, shown by its bound alone, until an objective takes over
    interval: 1m
    input_series:
      - {series: 'recallwatch_baseline_breached{job="ml",instance="a",monitor="fraud",objective="recall"}', values: 0 1 1 1 stale}
      - {series: 'recallwatch_baseline_breached{job="ml",instance="b",monitor="fraud",objective="recall"}', values: 0 1 1 1 stale}
      - {series: 'recallwatch_verdict_limit{job="ml",instance="a",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.78x30}
      - {series: 'recallwatch_verdict_limit{job="ml",instance="b",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.78x30}
      - {series: 'recallwatch_objective{job="ml",instance="a",monitor="fraud",objective="recall"}', values: _x4 0.5}
      - {series: 'recallwatch_objective{job="ml",instance="b",monitor="fraud",objective="recall"}', values: _x4 0.5}
      - {series: 'recallwatch_verdict_upper{job="ml",instance="a",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_verdict_upper{job="ml",instance="b",monitor="fraud",objective="recall",kind="baseline",window="14d"}', values: 0.66x30}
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
              description: "Over the last 14d, recall is not known exactly (at most 66.0%), against a baseline of 78.0%. That rests on 412 labels."
              advice: Find what changed. If the new level is intended, set an objective, which replaces the baseline.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchbelowbaseline
      - {alertname: RecallwatchBelowBaseline, eval_time: 4m, exp_alerts: []}

  - name: a breached segment whose figures found no room
    interval: 1m
    input_series:
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="c"}', values: 0 1}
      - {series: 'recallwatch_names_left_out{job="ml",instance="a",monitor="fraud",kind="segment",segment="shop"}', values: 900 900}
    alert_rule_test:
      - alertname: RecallwatchSegmentBreached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, objective: recall, segment: shop, value: c, severity: warning}
            exp_annotations:
              summary: "fraud: recall misses its objective where shop is c"
              description: The monitor has too many names to export the figures of all. The status page and its JSON have them.
              advice: Look for a change in the traffic or the inputs of this segment.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchsegmentbreached

  - name: a segment, whose name stays text
    interval: 1m
    input_series:
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0 1 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}"}', values: 0 1 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="c"}', values: 0 0 0}
      - {series: 'recallwatch_segment_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="c"}', values: 0 0 0}
      - {series: 'recallwatch_segment_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_segment_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_segment_verdict_upper{job="ml",instance="a",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_segment_verdict_upper{job="ml",instance="b",monitor="fraud",objective="recall",segment="shop",value="a\"} {{b}}",window="14d"}', values: 0.66x30}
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
              description: "Over the last 14d, recall for shop=a\"} {{b}} is 61.2% (at most 66.0%), against an objective of 70.0%. That rests on 412 labels."
              advice: Look for a change in the traffic or the inputs of this segment.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchsegmentbreached
      - {alertname: RecallwatchSegmentBreached, eval_time: 2m, exp_alerts: []}

  - name: a class
    interval: 1m
    input_series:
      - {series: 'recallwatch_class_objective_breached{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse"}', values: 0 1 0}
      - {series: 'recallwatch_class_objective_breached{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse"}', values: 0 1 0}
      - {series: 'recallwatch_class_verdict_estimate{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_class_verdict_estimate{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.6123x30}
      - {series: 'recallwatch_class_verdict_upper{job="ml",instance="a",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.66x30}
      - {series: 'recallwatch_class_verdict_upper{job="ml",instance="b",monitor="fraud",objective="recall",class="abuse",window="14d"}', values: 0.66x30}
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
              description: "Over the last 14d, recall for class abuse is 61.2% (at most 66.0%), against an objective of 70.0%. That rests on 412 labels."
              advice: See on the status page what this class is confused with, and check that model and labels spell it alike.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchclassbreached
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
              summary: "fraud flags far less than usual"
              description: "It flags 0% of predictions, against a usual 2%. Models: v7"
              advice: Check the last deployment, the threshold and the model's inputs. Roll back if one changed.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchstoppedflagging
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
              advice: Look at a few flagged items, to tell an attack from a broken model. Roll back if the model is at fault.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchflooding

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
              advice: Halt the rollout of this version, and check its threshold and its inputs.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchmodelflagrate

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
              summary: "fraud: labels from reviews are missing"
              description: "A drop in quality would go unseen until they return. Lately 5% of the usual number have come."
              advice: &labelsmissing Check the job that sends these labels, and send those that are missing.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlabelsmissing
      - alertname: RecallwatchLabelsMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: reviews, severity: critical}
            exp_annotations:
              summary: "fraud: labels from reviews are missing"
              description: "A drop in quality would go unseen until they return. Lately 5% of the usual number have come."
              advice: *labelsmissing
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlabelsmissing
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
              advice: Check the service that runs the model. If it is sending, run recallwatch check to see how its messages are read.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchpredictionsstopped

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
              advice: &toofewlabels Label more items, add a longer window, or load past events with recallwatch import.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchtoofewlabels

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
              description: "The monitor is warming up, so only a breach that the labels so far prove would show."
              advice: *toofewlabels
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchtoofewlabels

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
              advice: Run recallwatch check to see why. Correct the events or their mapping, and send them again.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatcheventsrejected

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
              advice: Check that labels and predictions spell their ids alike, and that every prediction is sent.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlabelsunmatched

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
              description: "10% of the last hour's events were dated further back than the daemon remembers, and are in no figure."
              advice: Run recallwatch check to see how their times are read. If the times are right, send events sooner or raise the setting grace.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatcheventsexpired

  - name: part of an outage's backlog is lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="predictions",fate="accepted"}', values: 0+100x9 stale _x79 8900x20}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="predictions",fate="rejected"}', values: 0x9 stale _x79 1000x20}
      - {series: 'recallwatch_events_total{job="ml",instance="a",monitor="fraud",stream="predictions",fate="expired"}', values: 0x9 stale _x79 1000x20}
    alert_rule_test:
      - alertname: RecallwatchEventsRejected
        eval_time: 97m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: predictions, severity: warning}
            exp_annotations:
              summary: "fraud: events from predictions cannot be read"
              description: "10% of the last 15 minutes' events were rejected, and are in no figure."
              advice: Run recallwatch check to see why. Correct the events or their mapping, and send them again.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatcheventsrejected
      - alertname: RecallwatchEventsExpired
        eval_time: 97m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: predictions, severity: warning}
            exp_annotations:
              summary: "fraud: events from predictions are too old to count"
              description: "10% of the last hour's events were dated further back than the daemon remembers, and are in no figure."
              advice: Run recallwatch check to see how their times are read. If the times are right, send events sooner or raise the setting grace.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatcheventsexpired

  - name: one limit hides much, and another little
    interval: 1m
    input_series:
      - {series: 'recallwatch_folded_events_ratio{job="ml",instance="a",monitor="fraud",limit="segment_values",segment="shop"}', values: 0.3x20}
      - {series: 'recallwatch_folded_events_ratio{job="ml",instance="a",monitor="fraud",limit="models"}', values: 0.01x20}
    alert_rule_test:
      - {alertname: RecallwatchNamesFolded, eval_time: 10m, exp_alerts: []}
      - alertname: RecallwatchNamesFolded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, limit: segment_values, segment: shop, severity: warning}
            exp_annotations:
              summary: "fraud: too many values of shop to tell apart"
              description: "30% of recent events are counted together as (other), where a drop in one of them could go unseen."
              advice: Raise the setting limits.segment_values, or read a field that has fewer values.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchnamesfolded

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
              description: "The figures that they could change have wider intervals, or are not shown. 7 were misdated. 40 were unmatched."
              advice: Remove the cause and send those labels again. Then set estimation.resent_before to the time at which the fault ended, and send the daemon SIGHUP.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlabelslost

  - name: a source thins out
    interval: 1m
    input_series:
      - {series: 'recallwatch_labels_thinned_ratio{job="ml",instance="a",monitor="fraud",stream="chargebacks"}', values: _ 0.6x20}
      - {series: 'recallwatch_labels_thinned_ratio{job="ml",instance="b",monitor="fraud",stream="chargebacks"}', values: _ 0.6x20}
    alert_rule_test:
      - {alertname: RecallwatchLabelsThinned, eval_time: 5m, exp_alerts: []}
      - alertname: RecallwatchLabelsThinned
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ml, monitor: fraud, stream: chargebacks, severity: warning}
            exp_annotations:
              summary: "fraud: reports from chargebacks have thinned out"
              description: "It brings 60% of the reports that are due. If the rest are lost, recall is lower than it looks."
              advice: Compare the number of labels with the sender's own, and send those that were lost. If none were, set estimation.resent_before to the present time, and send the daemon SIGHUP.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlabelsthinned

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
              advice: Give the monitor a longer horizon, or silence this alert if late labels are meant not to count.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchhorizontooshort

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
              description: "300 records were gone from Kafka when the daemon came to read them. The figures for that time lack them."
              advice: &dataskipped Send the events again, and raise the topic's retention above the longest outage that you expect.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchdataskipped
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
              description: "7 records were gone from Kafka when the daemon came to read them. The figures for that time lack them."
              advice: *dataskipped
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchdataskipped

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
              advice: &down Read the end of the daemon's log, which names the cause of a stop, and start it again. If it is running, check its target in Prometheus.
              runbook_url: docs/reference/runbooks.md#recallwatchdown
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
              advice: *down
              runbook_url: docs/reference/runbooks.md#recallwatchdown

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
              advice: Start the daemon that served it. If the monitor was removed on purpose, silence this alert for a day.
              runbook_url: docs/reference/runbooks.md#recallwatchmonitorgone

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
              advice: Check the daemon's log and its disk. A restart is safe at any moment.
              runbook_url: docs/reference/runbooks.md#recallwatchstalled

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
              description: "No broker has answered for five minutes, so the figures are out of date. The daemon keeps trying, and will go on from where it stopped."
              advice: Check the brokers. The daemon's log has the error, and recallwatch check tries the address and the credentials.
              runbook_url: docs/reference/runbooks.md#recallwatchkafkaunreachable

  - name: a healthy daemon hides no fault of another in its job
    interval: 1m
    input_series:
      - {series: 'recallwatch_monitor_info{job="ml",instance="a",monitor="fraud"}', values: 1x20}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 5x20}
      - {series: 'recallwatch_kafka_connected{job="ml",instance="a"}', values: 0x20}
      - {series: 'recallwatch_shards_behind{job="ml",instance="a"}', values: 2x20}
      - {series: 'recallwatch_monitor_info{job="ml",instance="b",monitor="spam"}', values: 1x20}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="b",monitor="spam"}', values: 5+60x20}
      - {series: 'recallwatch_kafka_connected{job="ml",instance="b"}', values: 1x20}
      - {series: 'recallwatch_shards_behind{job="ml",instance="b"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RecallwatchStalled"}', value: 1}
          - {labels: '{alertname="RecallwatchKafkaUnreachable"}', value: 1}
          - {labels: '{alertname="RecallwatchShardsMissing"}', value: 1}

  - name: a healthy replica stands in for another
    interval: 1m
    input_series:
      - {series: 'recallwatch_monitor_info{job="ml",instance="a",monitor="fraud"}', values: 1x20}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="a",monitor="fraud"}', values: 5x20}
      - {series: 'recallwatch_kafka_connected{job="ml",instance="a"}', values: 0x20}
      - {series: 'recallwatch_shards_behind{job="ml",instance="a"}', values: 2x20}
      - {series: 'recallwatch_monitor_info{job="ml",instance="b",monitor="fraud"}', values: 1x20}
      - {series: 'recallwatch_clock_timestamp_seconds{job="ml",instance="b",monitor="fraud"}', values: 5+60x20}
      - {series: 'recallwatch_kafka_connected{job="ml",instance="b"}', values: 1x20}
      - {series: 'recallwatch_shards_behind{job="ml",instance="b"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 15m, exp_samples: []}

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
              advice: Create the topic, correct its name in the configuration, or let the daemon's user describe and read it.
              runbook_url: docs/reference/runbooks.md#recallwatchtopicmissing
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
              description: Other monitors go on, and its events wait in their topics.
              advice: Do what the status page or the daemon's log says, before Kafka drops the events that wait.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchmonitorstopped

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
              description: "Shards missing or behind: 3. There are no figures until they are back."
              advice: Check that every replica is running and has disk space.
              runbook_url: docs/reference/runbooks.md#recallwatchshardsmissing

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
              description: "It is 1h 0m 0s behind. Its figures are missing or out of date until it has caught up."
              advice: &lagging If the number of unread records is falling, wait. If it is rising, check the daemon's CPU and disk.
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlagging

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
              description: "Its figures are missing or out of date until it has caught up."
              advice: *lagging
              page_url: ""
              runbook_url: docs/reference/runbooks.md#recallwatchlagging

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
              description: "The earlier settings still apply."
              advice: Correct the setting that the daemon's log names, and send SIGHUP again.
              runbook_url: docs/reference/runbooks.md#recallwatchreloadfailed
