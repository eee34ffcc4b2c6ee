"""Which changes raise an alert, what the alert says, and when a deadline is missed."""
