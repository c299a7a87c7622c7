# A Prometheus for a daemon on the same machine.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: recallwatch
    static_configs:
      - targets: ["127.0.0.1:10465"]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9095"]
