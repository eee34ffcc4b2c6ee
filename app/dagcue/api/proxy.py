"""Supports running behind a reverse proxy, which changes the caller's address and may add a path prefix."""

from collections.abc import Iterable
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from werkzeug.middleware.proxy_fix import ProxyFix

from dagcue.config.settings import Settings


def configure_proxy(app: Flask, settings: Settings) -> None:
    """Wraps the application to handle the path prefix of `url` and the forwarding headers.

    Anyone can write a forwarding header, so none is trusted until the operator sets `limits.proxies`.
    """
    wsgi_app: WSGIApplication = app.wsgi_app
    # WSGI gives a path's bytes as Latin-1.
    if prefix := unquote(urlsplit(settings.url or "").path, "latin-1").rstrip("/"):
        wsgi_app = _with_prefix(prefix, wsgi_app)
    if settings.limits.proxies:
        wsgi_app = ProxyFix(wsgi_app, x_for=settings.limits.proxies, x_proto=1)
    app.wsgi_app = wsgi_app  # type: ignore[method-assign,assignment]


def _with_prefix(prefix: str, app: WSGIApplication) -> WSGIApplication:
    """Serves `app` under `prefix`, whether or not the proxy strips it. Generated links always include it."""

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if not environ.get("SCRIPT_NAME"):
            environ["SCRIPT_NAME"] = prefix
            if f"{path}/".startswith(f"{prefix}/"):
                environ["PATH_INFO"] = path.removeprefix(prefix)
        return app(environ, start_response)

    return serve
