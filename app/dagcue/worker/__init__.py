"""The background worker: the loops that call the services, and the scheduler that wakes them."""
