"""Rewrites the Jinja and the small Python tests in a task as the templates and expressions of a rule."""
