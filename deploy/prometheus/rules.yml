# Alerts for every recallwatch configuration. Needs Prometheus 2.42 or later.
#
# Objectives live in the daemon's configuration, and the daemon weighs the evidence, so nothing here needs
# tuning. Every replica of a cluster serves the same figures: each rule keeps only namespace and job of the
# target's labels, and so gives one alert however many replicas there are.
#
# The links lead to the daemon, at the address that its setting http.external_url gives. Where no daemon has
# given one for a day, runbook_url names the page in the project's manual.
groups:
  - name: recallwatch-quality
    rules:
      # One address for the links of each monitor and of each job. The last one stands while no daemon answers.
      - record: monitor:recallwatch_page_info:one
        expr: |
          topk by (namespace, job, monitor) (1, group by (namespace, job, monitor, url) (recallwatch_page_info))
          or on (namespace, job, monitor)
          topk by (namespace, job, monitor) (1, group by (namespace, job, monitor, url) (last_over_time(recallwatch_page_info[1d])))
      - record: job:recallwatch_page_info:one
        expr: topk by (namespace, job) (1, group by (namespace, job, url) (monitor:recallwatch_page_info:one))

      # An alert that reads the last value of these stays on while the daemon restarts, even at another
      # address, and still resolves as soon as the daemon says so.
      - record: monitor:recallwatch_objective_breached:max
        expr: max by (namespace, job, monitor, objective) (recallwatch_objective_breached)
      - record: monitor:recallwatch_objective_suspected:max
        expr: max by (namespace, job, monitor, objective) (recallwatch_objective_suspected)
      - record: monitor:recallwatch_objective_recovering:max
        expr: max by (namespace, job, monitor, objective) (recallwatch_objective_recovering)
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
          # These are the sentences of the status page, for the whole monitor, a model, a segment or a class.
          description: &verdict >-
            {{- $name := "recallwatch_verdict" }}{{ $part := "" -}}
            {{- if $labels.model }}{{ $name = "recallwatch_model_verdict" }}{{ $part = printf " for model %s" $labels.model }}{{ end -}}
            {{- if $labels.segment }}{{ $name = "recallwatch_segment_verdict" }}{{ $part = printf " for %s=%s" $labels.segment $labels.value }}{{ end -}}
            {{- if $labels.class }}{{ $name = "recallwatch_class_verdict" }}{{ $part = printf " for class %s" $labels.class }}{{ end -}}
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,objective=%q,model=%q,segment=%q,value=%q,class=%q"
            $labels.namespace $labels.job $labels.monitor $labels.objective $labels.model $labels.segment $labels.value $labels.class -}}
            {{- $scale := 100 }}{{ $form := "%.1f%%" }}{{ $time := "2006-01-02 15:04 UTC" -}}
            {{- if eq $labels.objective "cost_per_prediction" }}{{ $scale = 1 }}{{ $form = "%.4g" }}{{ end -}}
            {{- range query (printf "topk(1, %s_labels{%s})" $name $on) -}}
            {{- $window := .Labels.window -}}
            {{- $of := printf "%s,instance=%q" $on .Labels.instance -}}
            {{- $estimate := query (printf "%d * %s_estimate{%s}" $scale $name $of) -}}
            {{- $lower := query (printf "%d * %s_lower{%s}" $scale $name $of) -}}
            {{- $upper := query (printf "%d * %s_upper{%s}" $scale $name $of) -}}
            {{- range query (printf "recallwatch_verdict_since_timestamp_seconds{%s}" $of) }}Since {{ (toTime .Value).Format $time }}
            {{- else }}Over {{ if eq $window "all" }}all predictions{{ else }}the last {{ $window }}{{ end }}{{ end -}}
            , {{ reReplaceAll "_" " " $labels.objective }}{{ $part }} is
            {{- range $estimate }} {{ printf $form .Value }}{{ else }} not known {{ if or $lower $upper }}exactly{{ else }}yet{{ end }}{{ end }}
            {{- if and $lower $upper }} ({{ if $estimate }}95% interval {{ end }}{{ first $lower | value | printf $form }} to {{ first $upper | value | printf $form }})
            {{- else if $upper }} (at most {{ first $upper | value | printf $form }})
            {{- else if $lower }} (at least {{ first $lower | value | printf $form }}){{ end }}
            {{- range query (printf "%d * %s_limit{%s}" $scale $name $of) -}}
            , against {{ if eq .Labels.kind "baseline" }}a baseline{{ else }}an objective{{ end }} of {{ printf $form .Value }}{{ end -}}
            . That rests on {{ printf "%.0f" .Value }} label{{ if ne .Value 1.0 }}s{{ end }}.
            {{- range query (printf "recallwatch_incident_onset_timestamp_seconds{%s}" $of) }} It began around {{ (toTime .Value).Format $time }}.
            {{- range query (printf "100 * recallwatch_incident_cause_ratio{%s,rank='1'}" $of) }} The likeliest cause is {{ .Labels.cause }}.
            It explains {{ printf "%.0f%%" .Value }} of the change.
            {{- else }} No model version, segment or class stands out.{{ end }}{{ end -}}
            {{- else -}}
            {{- if and $part (query (printf "recallwatch_names_left_out{namespace=%q,job=%q,monitor=%q}" $labels.namespace $labels.job $labels.monitor)) -}}
            The monitor has too many names to export the figures of all. The status page and its JSON have them.
            {{- else -}}
            The daemon has no figures at the moment. This is what it last reported.
            {{- end -}}
            {{- end -}}
          page_url: &page >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q" $labels.namespace $labels.job $labels.monitor -}}
            {{- range query (printf "monitor:recallwatch_page_info:one{%s}" $on) -}}
            {{ .Labels.url }}/?monitor={{ urlquery $labels.monitor }}
            {{- range query (printf "topk(1, recallwatch_verdict_labels{%s,objective=%q})" $on $labels.objective) }}&window={{ urlquery .Labels.window }}{{ end -}}
            {{- end -}}
          advice: If a new model version is the cause, roll it back. After any other fix, set objectives.since to its time and send the daemon SIGHUP.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchobjectivebreached'

      - alert: RecallwatchObjectiveSuspected
        expr: last_over_time(monitor:recallwatch_objective_suspected:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: early signs that {{ $labels.objective }} has got worse, which may be harmless"
          description: *verdict
          advice: Check recent deployments now. Nobody is paged unless more labels bear this out.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchobjectivesuspected'

      - alert: RecallwatchObjectiveRecovering
        expr: last_over_time(monitor:recallwatch_objective_recovering:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} seems fixed, and labels have yet to confirm it"
          description: *verdict
          advice: Wait for labels to confirm the fix. You are paged again if they show that it failed.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchobjectiverecovering'

      - alert: RecallwatchBelowBaseline
        expr: |
          last_over_time(monitor:recallwatch_baseline_breached:max[15m]) == 1
          unless on (namespace, job, monitor, objective) recallwatch_objective
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} has dropped from its earlier level"
          description: *verdict
          advice: Find what changed. If the new level is intended, set an objective, which replaces the baseline.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchbelowbaseline'

      - alert: RecallwatchModelBreached
        expr: max by (namespace, job, monitor, objective, model) (recallwatch_model_objective_breached) == 1
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} of the live model {{ $labels.model }} misses its objective"
          description: *verdict
          advice: Halt the rollout of this version, or roll it back.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchmodelbreached'

      - alert: RecallwatchRetiredModelBreached
        expr: max by (namespace, job, monitor, objective, model) (recallwatch_retired_model_objective_breached) == 1
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} of the retired model {{ $labels.model }} missed its objective"
          description: *verdict
          advice: Do not deploy this version again as it is, and review the items that it decided.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchretiredmodelbreached'

      - alert: RecallwatchSegmentBreached
        expr: last_over_time(segment:recallwatch_segment_objective_breached:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} misses its objective where {{ $labels.segment }} is {{ $labels.value }}"
          description: *verdict
          advice: Look for a change in the traffic or the inputs of this segment.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchsegmentbreached'

      - alert: RecallwatchClassBreached
        expr: last_over_time(class:recallwatch_class_objective_breached:max[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: {{ $labels.objective }} of class {{ $labels.class }} misses its objective"
          description: *verdict
          advice: See on the status page what this class is confused with, and check that model and labels spell it alike.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchclassbreached'

  - name: recallwatch-signals
    rules:
      - record: monitor:recallwatch_flag_rate_anomaly:max
        expr: max by (namespace, job, monitor, anomaly) (recallwatch_flag_rate_anomaly)

      - alert: RecallwatchStoppedFlagging
        expr: last_over_time(monitor:recallwatch_flag_rate_anomaly:max{anomaly="stopped"}[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} flags far less than usual"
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
            The daemon has no figures at the moment. This is what it last reported.
            {{- end -}}
          advice: Check the last deployment, the threshold and the model's inputs. Roll back if one changed.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchstoppedflagging'

      - alert: RecallwatchFlooding
        expr: last_over_time(monitor:recallwatch_flag_rate_anomaly:max{anomaly="flooding"}[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} flags far more than usual"
          description: *flag_rate
          advice: Look at a few flagged items, to tell an attack from a broken model. Roll back if the model is at fault.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchflooding'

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
          advice: Halt the rollout of this version, and check its threshold and its inputs.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchmodelflagrate'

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
      # After an outage, these reach back to before it, and so take in the backlog that was read since.
      - record: fate:recallwatch_events_total:rise15m
        expr: |
          fate:recallwatch_events_total:max - (
            last_over_time(fate:recallwatch_events_total:max[1d] offset 15m)
            or min_over_time(fate:recallwatch_events_total:max[15m])
          )
      - record: fate:recallwatch_events_total:rise1h
        expr: |
          fate:recallwatch_events_total:max - (
            last_over_time(fate:recallwatch_events_total:max[1d] offset 1h)
            or min_over_time(fate:recallwatch_events_total:max[1h])
          )

      - alert: RecallwatchLabelsMissing
        expr: max by (namespace, job, monitor, stream) (recallwatch_labels_missing) == 1
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: labels from {{ $labels.stream }} are missing"
          description: >-
            {{- $on := printf "namespace=%q,job=%q,monitor=%q,stream=%q" $labels.namespace $labels.job $labels.monitor $labels.stream -}}
            A drop in quality would go unseen until they return.
            {{- range query (printf "max(recallwatch_label_flow_ratio{%s})" $on) }} Lately {{ humanizePercentage .Value }} of the usual number have come.{{ end }}
          advice: Check the job that sends these labels, and send those that are missing.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchlabelsmissing'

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
          advice: Check the service that runs the model. If it is sending, run recallwatch check to see how its messages are read.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchpredictionsstopped'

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
            The monitor is warming up, so only a breach that the labels so far prove would show.
            {{- else -}}
            No window has enough evidence, so this objective is not being watched.
            {{- end -}}
          advice: Label more items, add a longer window, or load past events with recallwatch import.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchtoofewlabels'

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
          advice: Run recallwatch check to see why. Correct the events or their mapping, and send them again.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatcheventsrejected'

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
          advice: Check that labels and predictions spell their ids alike, and that every prediction is sent.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchlabelsunmatched'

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
          description: "{{ humanizePercentage $value }} of the last hour's events were dated further back than the daemon remembers, and are in no figure."
          advice: Run recallwatch check to see how their times are read. If the times are right, send events sooner or raise the setting grace.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatcheventsexpired'

      - alert: RecallwatchNamesFolded
        expr: max by (namespace, job, monitor, limit, segment) (recallwatch_folded_events_ratio) > 0.05
        for: 15m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: too many {{ if $labels.segment }}values of {{ $labels.segment }}{{ else }}{{ $labels.limit }}{{ end }} to tell apart"
          description: "{{ humanizePercentage $value }} of recent events are counted together as (other), where a drop in one of them could go unseen."
          advice: "Raise the setting limits.{{ $labels.limit }}, or read a field that has fewer values."
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchnamesfolded'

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
            The figures that they could change have wider intervals, or are not shown.
            {{- range query (printf "max by (cause) (recallwatch_recent_lost_labels{%s}) > 0" $on) | sortByLabel "cause" }} {{ printf "%.0f" .Value }} were {{ .Labels.cause }}.{{ end }}
          advice: Remove the cause and send those labels again. Then set estimation.resent_before to the time at which the fault ended, and send the daemon SIGHUP.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchlabelslost'

      # Reports that have only slowed down look the same for weeks, so this does not page.
      - alert: RecallwatchLabelsThinned
        expr: min by (namespace, job, monitor, stream) (recallwatch_labels_thinned_ratio)
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: reports from {{ $labels.stream }} have thinned out"
          description: >-
            It brings {{ humanizePercentage $value }} of the reports that are due. If the rest are lost, recall is lower than it looks.
          advice: Compare the number of labels with the sender's own, and send those that were lost. If none were, set estimation.resent_before to the present time, and send the daemon SIGHUP.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchlabelsthinned'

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
          advice: Give the monitor a longer horizon, or silence this alert if late labels are meant not to count.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchhorizontooshort'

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
          description: '{{ printf "%.0f" $value }} records were gone from Kafka when the daemon came to read them. The figures for that time lack them.'
          advice: Send the events again, and raise the topic's retention above the longest outage that you expect.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchdataskipped'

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
          advice: Read the end of the daemon's log, which names the cause of a stop, and start it again. If it is running, check its target in Prometheus.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchdown'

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
          advice: Start the daemon that served it. If the monitor was removed on purpose, silence this alert for a day.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchmonitorgone'

      # Here and below, a healthy replica stands in only for those that serve the same monitors.
      - alert: RecallwatchStalled
        expr: |
          min by (namespace, job) (
            max by (namespace, job, monitor) (
              changes(recallwatch_clock_timestamp_seconds[5m]) and recallwatch_clock_timestamp_seconds
            )
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch serves stale figures (job {{ $labels.job }})"
          description: It answers scrapes, but has not worked out new figures for ten minutes.
          advice: Check the daemon's log and its disk. A restart is safe at any moment.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchstalled'

      - alert: RecallwatchKafkaUnreachable
        expr: |
          max by (namespace, job) (recallwatch_kafka_connected) == 0
          or min by (namespace, job) (
            max by (namespace, job, monitor) (
              recallwatch_monitor_info * on (namespace, job, instance) group_left ()
              max by (namespace, job, instance) (recallwatch_kafka_connected)
            )
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch cannot reach Kafka (job {{ $labels.job }})"
          description: No broker has answered for five minutes, so the figures are out of date. The daemon keeps trying, and will go on from where it stopped.
          advice: Check the brokers. The daemon's log has the error, and recallwatch check tries the address and the credentials.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchkafkaunreachable'

      - alert: RecallwatchTopicMissing
        expr: max by (namespace, job, topic) (recallwatch_topic_missing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch cannot find the topic {{ $labels.topic }}"
          description: The topic does not exist, or the daemon may not see it.
          advice: Create the topic, correct its name in the configuration, or let the daemon's user describe and read it.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchtopicmissing'

      - alert: RecallwatchMonitorStopped
        expr: max by (namespace, job, monitor, reason) (recallwatch_monitor_stopped) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }} has stopped, so it has no current figures (cause: {{ $labels.reason }})"
          description: Other monitors go on, and its events wait in their topics.
          advice: Do what the status page or the daemon's log says, before Kafka drops the events that wait.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchmonitorstopped'

      - alert: RecallwatchShardsMissing
        expr: |
          min by (namespace, job) (recallwatch_shards_behind) > 0
          or max by (namespace, job) (
            min by (namespace, job, monitor) (
              recallwatch_monitor_info * on (namespace, job, instance) group_left ()
              max by (namespace, job, instance) (recallwatch_shards_behind)
            )
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "recallwatch lacks part of its counts (job {{ $labels.job }})"
          description: "Shards missing or behind: {{ $value }}. There are no figures until they are back."
          advice: Check that every replica is running and has disk space.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchshardsmissing'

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
          description: "{{ if $value }}It is {{ humanizeDuration $value }} behind. {{ end }}Its figures are missing or out of date until it has caught up."
          advice: If the number of unread records is falling, wait. If it is rising, check the daemon's CPU and disk.
          page_url: *page
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchlagging'

      - alert: RecallwatchReloadFailed
        expr: max by (namespace, job) (recallwatch_reload_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "recallwatch refused its new configuration (job {{ $labels.job }})"
          description: The earlier settings still apply.
          advice: Correct the setting that the daemon's log names, and send SIGHUP again.
          runbook_url: '{{ range query (printf "job:recallwatch_page_info:one{namespace=%q,job=%q}" $labels.namespace $labels.job) }}{{ .Labels.url }}/runbooks{{ else }}docs/reference/runbooks.md{{ end }}#recallwatchreloadfailed'
