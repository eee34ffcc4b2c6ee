"""API tokens and console sessions."""
