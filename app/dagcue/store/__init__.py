"""The tables and their queries, with one module for each concept. Only `database` commits."""
