"""Opens a queue of either type. A driver is imported only if a queue needs it."""

from dagcue.config.queues import QueueSettings
from dagcue.gateways.protocols import Queue
from dagcue.gateways.sources.extras import missing_extra

_DRIVERS = {"sqs": "boto3", "kafka": "confluent_kafka"}


def open_queue(settings: QueueSettings) -> Queue:
    """Builds a queue's client without connecting. Raises ValueError for settings that it cannot use."""
    if error := missing_extra(settings.type, _DRIVERS[settings.type]):
        raise ValueError(error)
    if settings.type == "sqs":
        from dagcue.gateways.queues.sqs import SqsQueue

        return SqsQueue(settings)
    from dagcue.gateways.queues.kafka import KafkaQueue

    return KafkaQueue(settings)
