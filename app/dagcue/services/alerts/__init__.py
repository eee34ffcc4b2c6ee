"""Storing and delivering alerts, and the timers that raise them."""
