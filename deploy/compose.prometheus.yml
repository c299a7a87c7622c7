# Prometheus as compose.yml runs it.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [/etc/prometheus/rules.yml]
scrape_configs:
  - job_name: recallwatch
    static_configs: [{targets: ["recallwatch:10465"]}]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
