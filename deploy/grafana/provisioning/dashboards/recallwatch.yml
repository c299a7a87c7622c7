apiVersion: 1
providers:
  - name: recallwatch
    folder: recallwatch
    type: file
    options:
      path: /var/lib/grafana/dashboards
