from contextlib import closing

import pytest

from dagcue.config.load import ConfigError
from dagcue.gateways.settings import load_settings
from dagcue.gateways.sources import extras
from dagcue.services.operations.health import check_configured
from dagcue.services.operations.startup import build_runtime

SQS = '[queues.q]\ntype = "sqs"\nurl = "http://127.0.0.1:1/1/q"\n'
KAFKA = '[queues.q]\ntype = "kafka"\ntopics = ["t"]\n'
GROUPED = KAFKA + '[queues.q.options]\n"bootstrap.servers" = "127.0.0.1:1"\ngroup.id = "g"\n'


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "dagcue.toml").write_text(f'database = "sqlite:///{tmp_path}/d.db"\n{text}')
        return load_settings(tmp_path / "dagcue.toml", {})

    return read


WRONG = [
    (KAFKA, "queues.q.options.bootstrap.servers: A Kafka queue needs"),
    (GROUPED + '"enable.auto.commit" = true', "before its events are stored"),
    (GROUPED + 'enable.auto.offset.store = "True"', "before its events are stored"),
    (GROUPED + 'error_cb = "x"', "dagcue sets it itself"),
    (GROUPED + 'debug = ["all"]', "Join a list with commas"),
    (GROUPED + '"sesion.timeout.ms" = 1', 'queues.q: options: No such configuration property: "sesion'),
    (GROUPED + '"security.protocol" = "hush-hush"', r'Invalid value "\*\*\*"'),
    (GROUPED + GROUPED.replace("queues.q", "queues.r"), "split its messages with queues.q"),
    (GROUPED.replace('"t"', '"^t.*"'), "no wildcard"),
    (SQS + 'topics = ["t"]', "Only a queue of type kafka"),
    (SQS + 'options = {region = "x"}', "Did you mean 'region_name'"),
    (SQS + 'event_type = "body.kind"', "Only a queue of format json"),
    (SQS + '[hooks.q]\nformat = "s3"\nsecret = "x"', r"\[hooks.q\] has this name too"),
    ('[queues.q]\ntype = "sqs"', "queues.q.url: A queue of type sqs needs"),
]


@pytest.mark.parametrize(("text", "message"), WRONG, ids=[message for _, message in WRONG])
def test_a_wrong_setting_stops_start_up_and_is_named(load, text, message):
    with pytest.raises(ConfigError, match=message):
        build_runtime(load(text))


def test_secret_options_are_known_to_the_logs_and_hidden_from_repr(load):
    text = GROUPED + '"enable.auto.commit" = false\nssl.key.pem = "hush-1"\nsasl.password = "hush-2"'
    with closing(build_runtime(settings := load(text))):
        assert {"hush-1", "hush-2"} <= settings.secrets
        assert "hush" not in repr(settings) + repr(settings.queues["q"].message_format)


@pytest.mark.parametrize(("text", "extra"), [(SQS, "sqs"), (GROUPED, "kafka")], ids=["sqs", "kafka"])
def test_a_missing_extra_gives_the_line_that_installs_it(load, monkeypatch, text, extra):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=rf"queues.q: .* pip install 'dagcue\[{extra}\]'"):
        build_runtime(load(text))
    assert "pip install" in check_configured(load(text))[-1].detail
