"""Where bytes come from: Kafka, files and the simulated stream."""
