"""Translates the SQL checks at the start of a DAG into guards."""

import math
from decimal import Decimal
from typing import Any

from dagcue.advisor.importer.sensors.sql import translate_query
from dagcue.advisor.importer.translation import DagContext, Translation
from dagcue.advisor.importer.values import Task, Untranslatable, require_known
from dagcue.core.conditions.sql_guard import count_columns


def translate_truth(check: Task, context: DagContext) -> Translation:
    """Translates a `SQLCheckOperator`, which needs each value in the first row to be true."""
    return _guard(check, context, {"if_null": 0, "expect": "value"})


def translate_value(check: Task, context: DagContext) -> Translation:
    """Translates a `SQLValueCheckOperator` that compares with a number."""
    wanted = _number(check, context, "pass_value")
    margin = 0 if check.get("tolerance") is None else abs(wanted) * _number(check, context, "tolerance")
    return _guard(check, context, _between(wanted - margin, wanted + margin))


def translate_threshold(check: Task, context: DagContext) -> Translation:
    """Translates a `SQLThresholdCheckOperator` whose thresholds are numbers."""
    least, most = (_number(check, context, name) for name in ("min_threshold", "max_threshold"))
    return _guard(check, context, _between(least, most))


def _guard(check: Task, context: DagContext, test: dict[str, Any]) -> Translation:
    result = translate_query(check, context)
    [condition] = result.conditions
    if count_columns(condition["query"]) != 1:
        raise Untranslatable("its query may have several columns, and a rule tests only the first")
    condition |= test | {"otherwise": "fail"}
    return result


def _between(least: Decimal, most: Decimal) -> dict[str, Any]:
    """Returns the test of a range. As in Airflow, NULL or no row fails it."""
    low, high = (int(each) if each == int(each) else float(each) for each in (least, most))
    return {"if_null": math.floor(low) - 1, "min": low, "max": high}


def _number(check: Task, context: DagContext, name: str) -> Decimal:
    value = require_known(check.get(name), (int, float, str), name)
    try:
        number = Decimal(context.fixed_argument(check, name) if isinstance(value, str) else str(value))
    except ArithmeticError:
        raise Untranslatable(f"its {name} is not a number") from None
    if not number.is_finite() or abs(number.adjusted()) > 18:
        raise Untranslatable(f"its {name} is too large or too small for a rule")
    return number
