"""Turns the messages of SQS and Kafka into events or dead letters."""
