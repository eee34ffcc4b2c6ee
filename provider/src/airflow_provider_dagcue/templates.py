"""Explains a template that fails because its run has no logical date."""

from __future__ import annotations

from typing import Any

from jinja2 import UndefinedError

from airflow_provider_dagcue.client import DagcueError

RUN_DATE = "{{ ds }}"


class ExplainsMissingDate:
    """A mixin for classes with templated fields. Airflow 3 itself says only "'ds' is undefined"."""

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().render_template(content, context, *args, **kwargs)  # type: ignore[misc]
        except UndefinedError as error:
            if context.get("logical_date"):
                raise
            raise DagcueError(
                f"Cannot fill in {content!r}: {error}. This run has no logical date, and so no ds. "
                "Trigger it with one, or set partition to what it has, such as {{ dag_run.conf['day'] }}."
            ) from None
