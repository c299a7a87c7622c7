apiVersion: v2
name: recallwatch
description: Live precision, recall and cost of a classifier, from Kafka to Prometheus
type: application
version: 0.2.0
appVersion: "0.2.0"
