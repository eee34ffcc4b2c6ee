"""Clients for SQS and Kafka."""
