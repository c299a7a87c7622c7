# Alerts for every recallwatch configuration. Needs Prometheus 2.42 or later.
#
# Objectives live in the daemon's configuration, and the daemon weighs the evidence, so nothing here needs
# tuning. Every replica of a cluster serves the same figures: each rule keeps only namespace and job of the
# target's labels, and so gives one alert however many replicas there are.
#
# runbook_url is relative to the project's root. To make it a link, put the address of your copy before it.
groups:
  - name: recallwatch-quality
    rules:
      # An alert that reads the last value of these stays on while the daemon restarts, even at another
      # address, and still resolves as soon as the daemon says so.
      - record: monitor:recallwatch_objective_breached:max
        expr: max by (namespace, job, monitor, objective) (recallwatch_objective_breached)
      - record: monitor:recallwatch_baseline_breached:max
        expr: max by (namespace, job, monitor, objective) (recallwatch_baseline_breached)
      - record: segment:recallwatch_segment_objective_breached:max
        expr: max by (namespace, job, monitor, objective, segment, value) (recallwatch_segment_objective_breached)
      - record: class:recallwatch_class_objective_breached:max
        expr: max by (namespace, job, monitor, objective, class) (recallwatch_class_objective_breached)

      - alert: RecallwatchObjectiveBreached
        expr: last_over_time(monitor:recallwatch_objective_breached:max[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} misses its objective"
          description: &verdict >-
            {{- $monitor := printf "namespace=%q,job=%q,monitor=%q" $labels.namespace $labels.job $labels.monitor -}}
            {{- $on := printf "%s,objective=%q" $monitor $labels.objective -}}
            {{- range query (printf "topk(1, recallwatch_verdict_labels{%s})" $on) -}}
            {{- $window := .Labels.window -}}
            {{- $of := printf "%s,window=%q,instance=%q" $on $window .Labels.instance -}}
            In window {{ $window }}, on {{ printf "%.0f" .Value }} labels, {{ $labels.objective }} is
            {{- range query (printf "max(recallwatch_verdict_estimate{%s})" $of) }} {{ printf "%.3g" .Value }}{{ else }} withheld{{ end }}
            {{- range query (printf "max(recallwatch_verdict_bound{%s})" $of) }} (at best {{ printf "%.3g" .Value }}){{ end }}
            {{- range query (printf "max(recallwatch_%s{%s})" .Labels.kind $on) }}, against a limit of {{ printf "%.3g" .Value }}{{ end }}.
            {{- $busy := printf "sum by (model) (recallwatch_model_outcomes{%s,window=%q}) > 0" $monitor $window -}}
            {{- $deciding := printf "recallwatch_model_info{%s,role='deciding'}" $monitor -}}
            {{- range $rank, $model := query (printf "topk(5, %s and on (model) %s)" $busy $deciding) -}}
            {{ if $rank }},{{ else }} Models:{{ end }} {{ $model.Labels.model }}
            {{- end -}}
            {{- else -}}
            This is the last verdict. The daemon has no figures at the moment.
            {{- end -}}
          runbook_url: docs/runbooks.md#recallwatchobjectivebreached

      - alert: RecallwatchBelowBaseline
        expr: |
          last_over_time(monitor:recallwatch_baseline_breached:max[15m]) == 1
          unless on (namespace, job, monitor, objective) recallwatch_objective
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} has dropped from its earlier level"
          description: *verdict
          runbook_url: docs/runbooks.md#recallwatchbelowbaseline

      - alert: RecallwatchSegmentBreached
        expr: last_over_time(segment:recallwatch_segment_objective_breached:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} misses its objective where {{ $labels.segment }} is {{ $labels.value }}"
          description: &verdict_on_part >-
            {{- $name := "recallwatch_class_verdict" -}}
            {{- if $labels.segment }}{{ $name = "recallwatch_segment_verdict" }}{{ end -}}
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,objective=%q,segment=%q,value=%q,class=%q"
            $labels.namespace $labels.job $labels.monitor $labels.objective $labels.segment $labels.value $labels.class -}}
            {{- range query (printf "topk(1, %s_labels{%s})" $name $on) -}}
            {{- $of := printf "%s,instance=%q" $on .Labels.instance -}}
            In window {{ .Labels.window }}, on {{ printf "%.0f" .Value }} labels, {{ $labels.objective }} is
            {{- range query (printf "max(%s_estimate{%s})" $name $of) }} {{ printf "%.3g" .Value }}{{ else }} withheld{{ end }}
            {{- range query (printf "max(%s_bound{%s})" $name $of) }} (at best {{ printf "%.3g" .Value }}){{ end }}
            {{- range query (printf "max(%s_limit{%s})" $name $of) }}, against a limit of {{ printf "%.3g" .Value }}{{ end }}.
            {{- else -}}
            This is the last verdict. The daemon has no figures at the moment.
            {{- end -}}
          runbook_url: docs/runbooks.md#recallwatchsegmentbreached

      - alert: RecallwatchClassBreached
        expr: last_over_time(class:recallwatch_class_objective_breached:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} of class {{ $labels.class }} misses its objective"
          description: *verdict_on_part
          runbook_url: docs/runbooks.md#recallwatchclassbreached

  - name: recallwatch-signals
    rules:
      - record: monitor:recallwatch_flag_rate_anomaly:max
        expr: max by (namespace, job, monitor, anomaly) (recallwatch_flag_rate_anomaly)

      - alert: RecallwatchStoppedFlagging
        expr: last_over_time(monitor:recallwatch_flag_rate_anomaly:max{anomaly="stopped"}[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} has all but stopped flagging"
          description: &flag_rate >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q" $labels.namespace $labels.job $labels.monitor -}}
            {{- range query (printf "max(recallwatch_flag_rate_ratio{%s})" $on) -}}
            It flags {{ humanizePercentage .Value }} of predictions
            {{- range query (printf "max(recallwatch_usual_flag_rate_ratio{%s})" $on) }}, against a usual {{ humanizePercentage .Value }}{{ end }}.
            {{- $models := printf "recallwatch_model_flag_rate_anomaly{%s,anomaly=%q}" $on $labels.anomaly -}}
            {{- range $rank, $model := query (printf "max by (model) (%s) == 1" $models) | sortByLabel "model" -}}
            {{ if $rank }},{{ else }} Models:{{ end }} {{ $model.Labels.model }}
            {{- end -}}
            {{- else -}}
            This is the last verdict. The daemon has no figures at the moment.
            {{- end -}}
          runbook_url: docs/runbooks.md#recallwatchstoppedflagging

      - alert: RecallwatchFlooding
        expr: last_over_time(monitor:recallwatch_flag_rate_anomaly:max{anomaly="flooding"}[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} flags far more than usual"
          description: *flag_rate
          runbook_url: docs/runbooks.md#recallwatchflooding

      - alert: RecallwatchModelFlagRate
        expr: |
          max by (namespace, job, monitor, model, anomaly) (recallwatch_model_flag_rate_anomaly) == 1
          and on (namespace, job, monitor, model) recallwatch_model_info{role="deciding"}
          unless on (namespace, job, monitor, anomaly) monitor:recallwatch_flag_rate_anomaly:max == 1
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: flagging by model {{ $labels.model }} is unusual ({{ $labels.anomaly }})"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,model=%q" $labels.namespace $labels.job $labels.monitor $labels.model -}}
            The monitor's flag rate as a whole does not show it.
            {{- range query (printf "max(recallwatch_model_flag_rate_ratio{%s})" $on) }} The model flags {{ humanizePercentage .Value }}.{{ end }}
            {{- range query (printf "max(recallwatch_model_usual_flag_rate_ratio{%s})" $on) }} Usually it flags {{ humanizePercentage .Value }}.{{ end }}
          runbook_url: docs/runbooks.md#recallwatchmodelflagrate

  - name: recallwatch-feeds
    rules:
      # The counters are part of the saved state. They do not return to 0 on a restart, and may step back a
      # little after a crash, which increase() would take for a reset. So these rules subtract.
      - record: fate:recallwatch_events_total:max
        expr: max by (namespace, job, monitor, stream, fate) (recallwatch_events_total)
      - record: stream:recallwatch_skipped_records_total:sum
        expr: |
          sum by (namespace, job, monitor, stream) (
            max by (namespace, job, monitor, stream, reason) (recallwatch_skipped_records_total)
          )
      - record: fate:recallwatch_events_total:rise15m
        expr: fate:recallwatch_events_total:max - min_over_time(fate:recallwatch_events_total:max[15m])
      - record: fate:recallwatch_events_total:rise1h
        expr: fate:recallwatch_events_total:max - min_over_time(fate:recallwatch_events_total:max[1h])

      - alert: RecallwatchLabelsMissing
        expr: max by (namespace, job, monitor, stream) (recallwatch_labels_missing) == 1
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: labels from {{ $labels.stream }} have stopped or thinned out"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,stream=%q" $labels.namespace $labels.job $labels.monitor $labels.stream -}}
            A drop in quality would go unseen until they return.
            {{- range query (printf "max(recallwatch_label_flow_ratio{%s})" $on) }} Of the labels that were due, {{ humanizePercentage .Value }} came.{{ end }}
          runbook_url: docs/runbooks.md#recallwatchlabelsmissing

      - alert: RecallwatchPredictionsStopped
        expr: max by (namespace, job, monitor) (recallwatch_predictions_stopped) == 1
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: predictions have stopped"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q" $labels.namespace $labels.job $labels.monitor -}}
            {{- $last := printf "max(recallwatch_last_arrival_timestamp_seconds{%s,stream='predictions'})" $on -}}
            The silence is far longer than this stream's past explains.
            {{- range query (printf "max(recallwatch_clock_timestamp_seconds{%s}) - %s" $on $last) }} The last one came {{ humanizeDuration .Value }} ago.{{ end }}
          runbook_url: docs/runbooks.md#recallwatchpredictionsstopped

      - alert: RecallwatchTooFewLabels
        expr: max by (namespace, job, monitor, objective) (recallwatch_objective_judged) == 0
        for: 1h
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.monitor }}: too few labels to judge {{ $labels.objective }}"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,metric=%q" $labels.namespace $labels.job $labels.monitor $labels.objective -}}
            {{- if query (printf "recallwatch_withheld{%s,reason='warming_up'}" $on) -}}
            The monitor is warming up, so only a breach that the labels so far prove would show. Import history to end that.
            {{- else -}}
            No window has enough evidence, so this objective is not being watched.
            {{- end -}}
          runbook_url: docs/runbooks.md#recallwatchtoofewlabels

      - alert: RecallwatchEventsRejected
        expr: |
          sum without (fate) (fate:recallwatch_events_total:rise15m{fate="rejected"})
          / sum without (fate) (fate:recallwatch_events_total:rise15m{fate!="filtered"})
          > 0.01
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: events from {{ $labels.stream }} cannot be read"
          description: "{{ humanizePercentage $value }} of the last 15 minutes' events were rejected, and are in no figure."
          runbook_url: docs/runbooks.md#recallwatcheventsrejected

      - alert: RecallwatchLabelsUnmatched
        expr: |
          max by (namespace, job, monitor, stream) (
            (recallwatch_recent_labels_unmatched >= 10) / recallwatch_recent_labels
          ) > 0.1
        for: 15m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: labels from {{ $labels.stream }} find no prediction"
          description: "{{ humanizePercentage $value }} of recent labels have an id that no prediction has, and are in no figure."
          runbook_url: docs/runbooks.md#recallwatchlabelsunmatched

      - alert: RecallwatchEventsExpired
        expr: |
          sum without (fate) (fate:recallwatch_events_total:rise1h{fate="expired"} >= 10)
          / sum without (fate) (fate:recallwatch_events_total:rise1h{fate!="filtered"})
          > 0.01
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: events from {{ $labels.stream }} are too old to count"
          description: "{{ humanizePercentage $value }} of the last hour's events were for a time that has been forgotten, and are in no figure."
          runbook_url: docs/runbooks.md#recallwatcheventsexpired

      # The daemon weighs losses over two horizons, so this also sees a slow feed that loses a label a day.
      - alert: RecallwatchLabelsLost
        expr: max by (namespace, job, monitor, stream) (recallwatch_labels_lost) == 1
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: labels from {{ $labels.stream }} did not count"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,stream=%q" $labels.namespace $labels.job $labels.monitor $labels.stream -}}
            The figures that they could change are less sure, or withheld.
            {{- range query (printf "max by (cause) (recallwatch_recent_lost_labels{%s}) > 0" $on) | sortByLabel "cause" }} {{ printf "%.0f" .Value }} were {{ .Labels.cause }}.{{ end }}
          runbook_url: docs/runbooks.md#recallwatchlabelslost

      - alert: RecallwatchHorizonTooShort
        expr: max by (namespace, job, monitor, stream) (recallwatch_horizon_too_short) == 1
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: the horizon is too short for {{ $labels.stream }}"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,stream=%q" $labels.namespace $labels.job $labels.monitor $labels.stream -}}
            {{- range query (printf "max(recallwatch_late_labels_ratio{%s})" $on) }}{{ humanizePercentage .Value }}{{ else }}Many{{ end }} of its positives come too late to count.
            {{- range query (printf "max(recallwatch_recall_with_late_labels_ratio{%s})" $on) }} With them, recall would be {{ printf "%.3g" .Value }}.{{ end }}
            {{- range query (printf "max(recallwatch_sufficient_horizon_seconds{%s})" $on) }} A horizon of about {{ humanizeDuration .Value }} would do.{{ end }}
          runbook_url: docs/runbooks.md#recallwatchhorizontooshort

      # A loss usually shows on the first scrape after a long outage, when there is no earlier sample.
      - alert: RecallwatchDataSkipped
        expr: |
          stream:recallwatch_skipped_records_total:sum
          - (
            last_over_time(stream:recallwatch_skipped_records_total:sum[1d] offset 1h)
            or 0 * stream:recallwatch_skipped_records_total:sum
          ) > 0
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: records of {{ $labels.stream }} were lost before they could be read"
          description: '{{ printf "%.0f" $value }} offsets were skipped. Figures for that time lack them.'
          runbook_url: docs/runbooks.md#recallwatchdataskipped

  - name: recallwatch-daemon
    rules:
      # A daemon is known by what it served in the last day, whatever its job is called. The second half
      # catches a target that is named for it and has not answered in that time.
      - alert: RecallwatchDown
        expr: |
          (
            group by (namespace, job) (last_over_time(recallwatch_build_info[1d]))
            or group by (namespace, job) (up{job=~"(?i).*recallwatch.*"} == 0)
          )
          unless on (namespace, job) recallwatch_build_info
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch is down (job {{ $labels.job }})"
          description: No replica can be scraped, so none of its models is being watched.
          runbook_url: docs/runbooks.md#recallwatchdown

      # For daemons that share a job, as all pods do under one common scrape configuration.
      - alert: RecallwatchMonitorGone
        expr: |
          group by (namespace, job, monitor) (last_over_time(recallwatch_monitor_info[1d]))
          unless on (namespace, job, monitor) recallwatch_monitor_info
          unless on (namespace, job, monitor) (
            last_over_time(recallwatch_monitor_info[1d]) and on (namespace, job, instance) recallwatch_monitor_info
          )
          and on (namespace, job) recallwatch_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} is no longer served"
          description: The daemon that served it is gone or still starting, and no other in its job has it.
          runbook_url: docs/runbooks.md#recallwatchmonitorgone

      - alert: RecallwatchStalled
        expr: |
          max by (namespace, job) (
            changes(recallwatch_clock_timestamp_seconds[5m]) and recallwatch_clock_timestamp_seconds
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch serves stale figures (job {{ $labels.job }})"
          description: It answers scrapes, but has not worked out new figures for ten minutes.
          runbook_url: docs/runbooks.md#recallwatchstalled

      - alert: RecallwatchKafkaUnreachable
        expr: max by (namespace, job) (recallwatch_kafka_connected) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch cannot reach Kafka (job {{ $labels.job }})"
          description: It keeps trying, and will go on from where it stopped.
          runbook_url: docs/runbooks.md#recallwatchkafkaunreachable

      - alert: RecallwatchTopicMissing
        expr: max by (namespace, job, topic) (recallwatch_topic_missing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch cannot find the topic {{ $labels.topic }}"
          description: The topic does not exist, or the daemon may not see it.
          runbook_url: docs/runbooks.md#recallwatchtopicmissing

      - alert: RecallwatchMonitorStopped
        expr: max by (namespace, job, monitor, reason) (recallwatch_monitor_stopped) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} has stopped, so it has no current figures (cause: {{ $labels.reason }})"
          description: Other monitors go on, and its events wait in their topics. The status page and the log say what it needs.
          runbook_url: docs/runbooks.md#recallwatchmonitorstopped

      - alert: RecallwatchShardsMissing
        expr: min by (namespace, job) (recallwatch_shards_behind) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch lacks part of its counts (job {{ $labels.job }})"
          description: "Shards missing or behind: {{ $value }}. Estimates are withheld until they are back."
          runbook_url: docs/runbooks.md#recallwatchshardsmissing

      # Both times are the daemon's own, so a simulated or skewed clock raises nothing.
      - alert: RecallwatchLagging
        expr: |
          min by (namespace, job, monitor) (
            recallwatch_clock_timestamp_seconds - recallwatch_read_up_to_timestamp_seconds
          ) > 300
          or (
            0 * max by (namespace, job, monitor) (recallwatch_withheld{reason="behind"})
            and on (namespace, job) max by (namespace, job) (recallwatch_caught_up) == 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: the daemon is behind its topics"
          description: "{{ if $value }}It is {{ humanizeDuration $value }} behind. {{ end }}Estimates are withheld or late until it has caught up."
          runbook_url: docs/runbooks.md#recallwatchlagging

      - alert: RecallwatchReloadFailed
        expr: max by (namespace, job) (recallwatch_reload_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "recallwatch refused its new configuration (job {{ $labels.job }})"
          description: The earlier settings still apply. The log says what is wrong with the new ones.
          runbook_url: docs/runbooks.md#recallwatchreloadfailed
