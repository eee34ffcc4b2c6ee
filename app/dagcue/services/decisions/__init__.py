"""Opening and checking decisions. Every write of a decision goes through `transitions`."""
