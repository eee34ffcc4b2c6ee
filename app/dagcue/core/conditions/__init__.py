"""The condition types.

Each has a module that holds its condition, its schema and the read that it asks for.
"""
