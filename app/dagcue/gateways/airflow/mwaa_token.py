"""Asks AWS for a token with which to sign in to an MWAA environment's web server."""

import os
from dataclasses import dataclass, field
from typing import Any

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow.transport import CallFailed
from dagcue.gateways.sources.error_text import describe_network_error
from dagcue.gateways.sources.extras import missing_extra

_BAD_CREDENTIALS = (
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "UnrecognizedClientException",
)


@dataclass(frozen=True)
class WebToken:
    """A token that is good for 60 seconds, and the web server that takes it."""

    url: str
    token: str = field(repr=False)


def missing_sdk() -> str | None:
    """Returns how to install AWS's SDK if it is absent, or else None."""
    return missing_extra("mwaa", "boto3")


def create_web_token(settings: AirflowSettings) -> WebToken:
    """Calls CreateWebLoginToken once, with the machine's credentials. Raises `CallFailed` if that fails."""
    name = f"Airflow '{settings.name}'"
    if missing := missing_sdk():
        raise CallFailed(Unavailable(f"{name} is on MWAA, and {missing}", reached=False))
    try:
        reply = _new_client(settings).create_web_login_token(Name=settings.mwaa)
        return WebToken(f"https://{reply['WebServerHostname']}", reply["WebToken"])
    except Exception as error:
        # boto3's sources of credentials raise anything.
        cause = f"Could not sign in to {name}: {_describe(error, settings)}"
        raise CallFailed(Unavailable(cause, reached=False, throttled=_is_throttling(error))) from None


def _new_client(settings: AirflowSettings) -> Any:
    """Builds a client with a session of its own, so that it finds credentials that have been replaced."""
    import boto3
    from botocore.config import Config

    seconds = settings.timeout.total_seconds()
    config = Config(connect_timeout=seconds, read_timeout=seconds, retries={"total_max_attempts": 1})
    # ECS and EKS set AWS_REGION, but boto3 reads only AWS_DEFAULT_REGION.
    region = settings.region or os.environ.get("AWS_REGION") or None
    return boto3.Session(region_name=region).client("mwaa", config=config)


def _describe(error: Exception, settings: AirflowSettings) -> str:
    """Says what to put right. The error's own text can hold a secret or the account, so it is not quoted."""
    from botocore import exceptions

    if isinstance(error, exceptions.ClientError):
        return _describe_refusal(error, settings)
    if isinstance(error, exceptions.NoRegionError):
        return "no AWS region is set; give it a region, or set AWS_REGION"
    if isinstance(error, exceptions.NoCredentialsError):
        return "this machine has no AWS credentials"
    if network := describe_network_error(error):
        return f"AWS {network}"
    return f"AWS's SDK failed with {type(error).__name__}; try `aws mwaa create-web-login-token` by hand"


def _describe_refusal(error: Any, settings: AirflowSettings) -> str:
    code = error.response.get("Error", {}).get("Code") or "an error"
    if error.operation_name != "CreateWebLoginToken":
        return f"getting AWS credentials by {error.operation_name} failed with {code}"
    if code == "AccessDeniedException":
        resource = f"arn:aws:airflow:{settings.region or 'REGION'}:ACCOUNT:role/{settings.mwaa}/User"
        return f"AWS denied it; allow airflow:CreateWebLoginToken on {resource}"
    if code == "ResourceNotFoundException":
        return f"AWS has no MWAA environment '{settings.mwaa}' in this account and region"
    if code in _BAD_CREDENTIALS:
        return f"AWS did not accept this machine's credentials ({code})"
    return "AWS asked for fewer calls" if _is_throttling(error) else f"AWS answered {code}"


def _is_throttling(error: Exception) -> bool:
    from botocore.exceptions import ClientError

    if not isinstance(error, ClientError):
        return False
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return bool(status == 429 or error.response.get("Error", {}).get("Code") == "ThrottlingException")
