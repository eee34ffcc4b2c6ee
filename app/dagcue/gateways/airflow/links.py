"""Builds Airflow's base URL, and the links to its pages for runs and tasks."""

import re
from urllib.parse import quote, urlencode, urlsplit

# Where links lead while the address of an MWAA environment's web server is not known.
_MWAA_CONSOLE = "https://console.aws.amazon.com/mwaa/home"


def base_url(url: str) -> str:
    """Removes any credentials from a URL, and the API root that is often pasted along with it."""
    parts = urlsplit(url.strip())
    prefix = re.sub(r"/api/v[12]$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{prefix}"


def segment(text: str) -> str:
    """Percent-encodes text for use as one segment of a path."""
    return quote(text, safe="", errors="replace")


def page_url(url: str | None, major: int, dag: str, run_id: str, task: str | None = None) -> str:
    """Returns the link to a run, or to one of its tasks, in that major version's web interface."""
    if url is None:
        return _MWAA_CONSOLE
    dag_page = f"{base_url(url)}/dags/{segment(dag)}"
    if major == 2:
        return f"{dag_page}/grid?" + urlencode({"dag_run_id": run_id} | ({"task_id": task} if task else {}))
    return f"{dag_page}/runs/{segment(run_id)}" + (f"/tasks/{segment(task)}" if task else "")
