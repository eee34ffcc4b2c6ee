"""A channel that takes no alert."""

from dagcue.config.channels import ChannelSettings


def refusing(airflow):
    """The fake Airflow has no such path."""
    return {"down": ChannelSettings("down", webhook=f"{airflow.url}/nowhere", secret="whsec_" + "a" * 32)}


NOTIFY = [{"kinds": ["skipped"], "channels": ["down"]}]
