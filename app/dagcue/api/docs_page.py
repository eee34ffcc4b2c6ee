"""Serves Swagger UI at /docs, from files that are installed with dagcue."""

from importlib.resources import files

from flask import Blueprint, Response

blueprint = Blueprint(
    "docs", __name__, static_folder=str(files("flask_swagger_ui") / "dist"), static_url_path="/docs/assets"
)

# The URLs are relative, so that the page works under any path prefix.
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>dagcue API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/assets/swagger-ui.css">
<div id="swagger-ui"></div>
<script src="docs/assets/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_START = 'SwaggerUIBundle({url: "openapi.json", dom_id: "#swagger-ui", validatorUrl: null});\n'
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


@blueprint.get("/docs")
def page() -> Response:
    return Response(_PAGE, headers={"Content-Security-Policy": _POLICY})


@blueprint.get("/docs/start.js")
def start() -> Response:
    return Response(_START, mimetype="text/javascript")
