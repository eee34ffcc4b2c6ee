"""Opening and checking decisions. Every write of one goes through `transitions`."""
