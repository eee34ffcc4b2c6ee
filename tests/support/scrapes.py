"""Reads /metrics as Prometheus would."""

from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    """Parses samples into a dict by `name` or `name{values}`, with values in the order of label names."""
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            values = ",".join(value for _, value in sorted(sample.labels.items()))
            key = sample.name.removeprefix("dagcue_") + (f"{{{values}}}" if values else "")
            assert key not in found
            found[key] = sample.value
    return found


def scraped(api):
    reply = api.send("GET", "/metrics")
    assert reply.status == 200, reply.text
    return samples(reply.text)
