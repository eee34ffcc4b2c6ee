import gc
import logging
import os

import pytest
import structlog
from werkzeug.routing import Rule

# No AWS client, here or in a process that a test starts, may look for a metadata service.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.servers", "tests.support.service", "tests.support.simulation"]


def pytest_collection_finish():
    """Spares the garbage collector from walking every imported module and collected test again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _compile_each_route_once():
    """Werkzeug compiles Python code for each route of each application, and most tests build one."""
    compile_builder, compiled = Rule._compile_builder, {}

    def cached(rule, append_unknown=True):
        key = (rule.rule, repr(rule.defaults), append_unknown)
        if key not in compiled:
            compiled[key] = compile_builder(rule, append_unknown)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rule, "_compile_builder", cached)
        yield


@pytest.fixture(autouse=True)
def logged_errors():
    """dagcue logs an error only for a fault of its own, which it then survives. Here that fails the test.

    A test that plants such a fault checks this list, and clears it.
    """
    errors = []

    def note(_, method, entry):
        if method in ("error", "exception"):
            errors.append(structlog.processors.format_exc_info(None, method, dict(entry)))
        raise structlog.DropEvent

    structlog.configure(
        [note],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        cache_logger_on_first_use=False,
    )
    yield errors
    assert not errors, "\n".join(f"{each['event']}: {each.get('exception', '')}" for each in errors)
