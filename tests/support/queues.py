"""Queues for tests that never consume them."""

from dagcue.config.queues import QueueSettings
from dagcue.core.queues.message import Message
from dagcue.services.queues.intake import store_messages
from sandbox.tether import free_port


def idle_queues(*names, **fields):
    """Returns SQS queues at a loopback port on which nothing listens."""
    url = f"http://127.0.0.1:{free_port()}"
    options = {
        "endpoint_url": url,
        "region_name": "us-east-1",
        "aws_access_key_id": "dummy",
        "aws_secret_access_key": "dummy-secret-key",
    }
    return {name: QueueSettings(name, "sqs", f"{url}/1/{name}", options=options, **fields) for name in names}


def deliver(dagcue, queue, **bodies):
    """Stores messages as a worker would. Each keyword is a message's id."""
    messages = [Message(name, body) for name, body in bodies.items()]
    store_messages(dagcue.rt, dagcue.settings.queues[queue].message_format, messages)
