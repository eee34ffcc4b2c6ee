"""Finds the secrets among the values of `dagcue.toml`, so that they can be hidden wherever they turn up."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

# This covers dagcue's own settings, HTTP headers, and the options that are passed on to drivers.
_SECRET_NAME = re.compile(
    r"password|passphrase|pwd$|secret|token$|key$|key\.pem$|authorization|cookie|(oauthbearer|jaas)\.config",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^@]+)@")


def find_secrets(value: Any, name: str = "") -> Iterator[str]:
    """Yields the values whose name suggests a secret, and the passwords in URLs."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from find_secrets(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from find_secrets(item, name)
    elif not isinstance(value, bool):
        if _SECRET_NAME.search(name):
            yield str(value)
        for password in _URL_PASSWORD.findall(str(value)):
            yield from (password, unquote(password))
