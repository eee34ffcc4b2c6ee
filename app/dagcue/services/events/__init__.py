"""Storing events and upstream outcomes, and routing them to the rules that wait on them."""
