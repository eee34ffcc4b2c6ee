"""Runs moto's SQS on loopback, with dummy credentials and a way to make its calls fail."""

import json
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Self

import boto3
from more_itertools import chunked
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server


class MockSqs:
    """An SQS endpoint. `answers` replaces moto's reply to an action with a function of the request's JSON."""

    def __init__(self) -> None:
        # The processes that this one starts inherit it, so no SDK looks for a metadata service.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.answers: dict[str, Callable[[Any], tuple[int, Any]]] = {}
        self.calls: Counter[str] = Counter()
        self._moto = create_backend_app("sqs")
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        self.options = {
            "endpoint_url": f"http://127.0.0.1:{self._server.server_port}",
            "region_name": "us-east-1",
            "aws_access_key_id": "dummy",
            "aws_secret_access_key": "dummy-secret-key",
        }
        self.client = boto3.Session().client("sqs", **self.options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def create_queue(self, name: str, **attributes: str) -> str:
        """Returns the URL of a new queue."""
        return str(self.client.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])

    def table(self, name: str, url: str) -> str:
        """Returns the table of dagcue.toml for the queue at that URL."""
        options = "".join(f'{key} = "{value}"\n' for key, value in self.options.items())
        return f'[queues.{name}]\ntype = "sqs"\nurl = "{url}"\n[queues.{name}.options]\n{options}'

    def send(self, url: str, bodies: Iterable[Any], **fields: Any) -> None:
        """Sends messages. A body that is not text is sent as JSON."""
        texts = (body if isinstance(body, str) else json.dumps(body) for body in bodies)
        for batch in chunked(texts, 10):
            entries = [{"Id": str(n), "MessageBody": text, **fields} for n, text in enumerate(batch)]
            self.client.send_message_batch(QueueUrl=url, Entries=entries)

    def deny(self, action: str) -> None:
        error = {"__type": "com.amazon.coral.service#AccessDeniedException", "message": "Not authorized."}
        self.answers[action] = lambda _: (403, error)

    def _serve(self, environ: Any, start_response: Any) -> Any:
        action = environ.get("HTTP_X_AMZ_TARGET", "").rpartition(".")[2]
        self.calls[action] += 1
        if answer := self.answers.get(action):
            status, reply = answer(json.loads(Request(environ).get_data()))
            return Response(json.dumps(reply), status)(environ, start_response)
        return self._moto(environ, start_response)
