"""Replicas that share the work. Kafka holds their membership, their shuffle and their state."""
