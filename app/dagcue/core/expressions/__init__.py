"""The expression and template language of rules."""
