"""Reading and writing JSON and YAML."""
