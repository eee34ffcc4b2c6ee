"""Hides the signature, the token and the links of an SNS envelope that is inside another message."""

import re
from contextlib import suppress
from typing import Any

from dagcue.core.documents.read import read_json, to_json
from dagcue.core.errors import Invalid, Malformed
from dagcue.core.hooks.payloads import text_at

_TYPES = ("Notification", "SubscriptionConfirmation", "UnsubscribeConfirmation")
# The links let their holder change the subscription. Lambda's events have the last spelling.
_CREDENTIALS = ("Signature", "Token", "SubscribeURL", "UnsubscribeURL", "UnsubscribeUrl")
# How many layers of JSON in a string are parsed. Each one reads the whole string again.
_LAYERS = 4

# The backslashes are those of an envelope that is quoted inside another document.
_QUOTE = r'(?:\\*"|\\+u0022)'
_COLON = rf"{_QUOTE}\s*:\s*{_QUOTE}"
_TYPE_IN_TEXT = re.compile(rf"Type{_COLON}(?:{'|'.join(_TYPES)})")
_CREDENTIAL_IN_TEXT = re.compile(
    rf'((?:"|u0022)(?:{"|".join(_CREDENTIALS)}){_COLON})(?:[^"\\]|\\++(?!"|u0022))*'
)


def is_envelope(document: Any) -> bool:
    return text_at(document, "Type") in _TYPES and text_at(document, "TopicArn") is not None


def hide_sns_credentials(value: Any, layers: int = _LAYERS) -> Any:
    """Returns a storable JSON value with `***` for the credentials of each envelope in it.

    A sender's own field with such a name is kept, because it may be what tells two events apart.
    """
    if isinstance(value, dict):
        hidden = _CREDENTIALS if is_envelope(value) else ()
        return {
            key: "***" if key in hidden else hide_sns_credentials(it, layers) for key, it in value.items()
        }
    if isinstance(value, list):
        return [hide_sns_credentials(each, layers) for each in value]
    if isinstance(value, str) and "TopicArn" in value and _TYPE_IN_TEXT.search(value):
        return _hide_in_text(value, layers)
    return value


def _hide_in_text(text: str, layers: int) -> str:
    """Hides the credentials in JSON, or by their names in other text, such as JSON that is cut short."""
    if layers:
        with suppress(Invalid, Malformed):
            document = read_json(text.encode(errors="surrogatepass"))
            cleaned = hide_sns_credentials(document, layers - 1)
            return text if cleaned == document else to_json(cleaned, ensure_ascii=False)
    return _CREDENTIAL_IN_TEXT.sub(r"\1***", text)
