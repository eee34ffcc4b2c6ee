"""A decision, and the pure functions that take it from one state to the next."""
