# The whole path on simulated payments. For trying out only: there are no passwords, and nothing is kept.
#   docker compose -f deploy/compose.yml up --build
#   docker compose -f deploy/compose.yml down --volumes
name: recallwatch

x-recallwatch: &recallwatch
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      timeout: 20s
      retries: 20

  stream:
    <<: *recallwatch
    command: [demo, --kafka, "kafka:9092"]

  recallwatch:
    <<: *recallwatch
    environment:
      RECALLWATCH_KAFKA__BOOTSTRAP_SERVERS: kafka:9092
      RECALLWATCH_HTTP__EXTERNAL_URL: http://127.0.0.1:10465
    volumes: ["../config/demo.yml:/etc/recallwatch/config.yml:ro"]
    ports: ["127.0.0.1:10465:10465"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./compose.prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: ["./alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]

  # Prints each alert that Alertmanager sends.
  webhook:
    image: python:3.11-slim
    command: [python, /print_alerts.py]
    volumes: ["./alertmanager/print_alerts.py:/print_alerts.py:ro"]
    network_mode: service:alertmanager

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/overview.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
