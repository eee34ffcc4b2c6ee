"""The baseline for storing events: a Flask route that makes one durable insert, and checks nothing."""

import os
import sys

import sqlalchemy as sa
from flask import Flask, request

from dagcue.cli.service import SWITCH_INTERVAL_SECONDS

sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
engine = sa.create_engine(os.environ["BENCH_DATABASE"], pool_size=16, isolation_level="AUTOCOMMIT")
INSERT = sa.text("INSERT INTO bare (id, body) VALUES (:id, :body)")
app = Flask(__name__)


@app.post("/v1/events")
def take() -> dict[str, bool]:
    with engine.connect() as connection:
        connection.execute(INSERT, {"id": request.get_json()["id"], "body": request.get_data(as_text=True)})
    return {"stored": True}
