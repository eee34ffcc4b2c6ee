"""Settings for a channel that rejects every alert."""

from dagcue.config.channels import ChannelSettings


def refusing(airflow):
    """Returns a webhook channel that points at a path which the fake Airflow does not serve."""
    return {"down": ChannelSettings("down", webhook=f"{airflow.url}/nowhere", secret="whsec_" + "a" * 32)}


NOTIFY = [{"kinds": ["skipped"], "channels": ["down"]}]
