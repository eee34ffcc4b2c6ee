"""The operator's settings, which come from dagcue.toml and the environment."""
