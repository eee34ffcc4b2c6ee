import pytest

from dagcue.config.secrets import find_secrets

SECRET_NAMES = [
    "password",
    "token",
    "client_secret",
    "Authorization",
    "Cookie",
    "X-Api-Key",
    "aws_secret_access_key",
    "aws_session_token",
    "private_key_file_pwd",
    "sasl.password",
    "sasl.jaas.config",
    "sasl.oauthbearer.config",
    "sasl.oauthbearer.assertion.private.key.passphrase",
    "ssl.key.pem",
    "ssl_key",
]


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_value_under_a_secret_name_is_found_as_text_or_as_a_number(name):
    document = {"a": {"options": {name: "hush"}}, "b": [{name: 12345678}, {name: 1234.5}]}
    assert list(find_secrets(document)) == ["hush", "12345678", "1234.5"]


def test_other_values_are_left_alone():
    options = {"token_file": "/t", "ssl.key.location": "/k", "group.id": "g", "use_secret": True}
    assert list(find_secrets(options)) == []


def test_a_password_in_a_url_is_found_in_both_spellings():
    assert list(find_secrets({"endpoint_url": "https://me:a%40b@host"})) == ["a%40b", "a@b"]
