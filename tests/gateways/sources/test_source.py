"""What `BaseSource` does for every type of source: checks of settings, timeouts and redaction."""

import threading
from datetime import timedelta

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.conditions.reads import Unreadable
from dagcue.gateways.sources import source as base
from dagcue.gateways.sources.registry import open_source
from tests.support.waiting import eventually


def source_that(work, url="x", **more):
    """Returns a source whose reads and probes call `work`."""

    class Driven(base.BaseSource):
        validate = staticmethod(lambda settings: None)
        _read = _probe = lambda *_: work()

    return Driven(SourceSettings("warehouse", "http", url, **more))


@pytest.mark.parametrize(
    ("type", "url"),
    [
        ("sql", "hunter2"),
        ("sql", "postgresql://u:hunter2@127.0.0.1:port/d"),
        ("sql", "postgresql://u:p@hunter2@127.0.0.1/d"),
        ("sql", "sqlite://hunter2.db"),
        ("sql", "sqlite:///:memory:"),
        ("files", ""),
        ("files", "hunter2://bucket"),
        ("files", "simplecache::file:///hunter2"),
        ("http", "127.0.0.1/?token=hunter2"),
        ("http", "http://u:hunter2/x@127.0.0.1"),
        ("http", "http://[hunter2"),
    ],
)
def test_a_malformed_url_is_named_but_not_echoed(type, url):
    settings = SourceSettings("warehouse", type, url)
    error = open_source(settings).settings_error()
    assert error.startswith("url ")
    assert "hunter2" not in error
    assert open_source(settings).probe() == Unreadable(f"warehouse is set up wrongly: {error}", outage=True)


@pytest.mark.parametrize(
    ("type", "url"),
    [
        ("sql", "snowflake://u:p@account/d"),
        ("files", "drop"),
        ("files", "gs://b"),
        ("http", "http://[::1]:8"),
    ],
)
def test_a_sound_url_passes_without_its_driver(type, url):
    assert open_source(SourceSettings("warehouse", type, url)).settings_error() is None


def test_a_cause_is_one_short_line_without_secrets():
    def fail():
        raise RuntimeError(
            f"p@ss p%40ss tok-123456 abcdef opt-secret db.internal t1 \x00\ud800 {'x' * 999}\nmore"
        )

    cause = (
        source_that(
            fail,
            "https://me:p%40ss@db.internal/?token=tok-123456&v=1",
            headers={"Authorization": "Bearer abcdef"},
            options={"client_kwargs": {"key": "opt-secret"}},
        )
        .probe()
        .cause
    )
    assert cause.startswith("warehouse could not be read: *** *** *** *** *** *** t1 xxx")
    assert len(cause) == 300


def test_a_driver_that_hangs_costs_a_bounded_number_of_threads(monkeypatch):
    monkeypatch.setattr(base, "MAX_ABANDONED", 1)
    released = threading.Event()
    hung = source_that(lambda: released.wait(60) and None, timeout=timedelta(seconds=0.1))
    assert hung.probe().cause == "warehouse did not answer within 0.1s"
    assert "earlier reads unanswered" in hung.probe().cause
    released.set()
    eventually(lambda: not hung.limiter.overdue)
    assert hung.probe() is None
