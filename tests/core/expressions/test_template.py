from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import compile_template, escape_glob, escape_url

SCOPE = {"n": 5, "key": "a/b *[1]?&é", "tags": ["x"], "sent": "{{ n }}", "nothing": None}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ n }}", 5),
        ("{{n}}\n", 5),
        ("{{ tags }}", ["x"]),
        ("{{ n }}{{ n }}", "55"),
        ("n={{ n > 1 }} {{ tags }} {{ nothing }}", 'n=true ["x"] null'),
        ({"{{ n }}": [{"rows": "{{ -n }}"}, 1, None]}, {"{{ n }}": [{"rows": -5}, 1, None]}),
        ("{{ '{{' }} ds {{ '}}' }}", "{{ ds }}"),
        ('{"a": {"b": {{ n }}}}', '{"a": {"b": 5}}'),
        ("{{ sent }} and {{ sent }}", "{{ n }} and {{ n }}"),
        ("", ""),
    ],
)
def test_a_template_renders(source, expected):
    assert compile_template(source).render(SCOPE) == expected


def test_a_template_tells_what_it_reads():
    source = {"a": ["{{ partition.key }}/{{ params.n }}"]}
    template = compile_template(source)
    assert (template.source, template.constant) == (source, False)
    assert template.paths == {("partition", "key"), ("params", "n")}
    assert compile_template({"a": [1, "b"]}).constant
    assert len({template, compile_template(dict(source)), compile_template(1), compile_template(True)}) == 3


def test_only_inserted_values_are_escaped():
    assert compile_template("*/{{ key }}").render(SCOPE, escape_glob) == "*/a/b [*][[]1][?]&é"
    assert compile_template("s?k={{ key }}").render(SCOPE, escape_url) == "s?k=a%2Fb%20%2A%5B1%5D%3F%26%C3%A9"
    assert compile_template("{{ n }}").render(SCOPE, escape_url) == "5"


def test_null_is_no_part_of_a_path():
    with pytest.raises(ExpressionError, match="is null"):
        compile_template("in/{{ nothing }}").render(SCOPE, escape_glob)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("{{ key | upper }}", "call a function"),
        ("{% if n %}a{% endif %}", "a if condition else b"),
        ("{{- n -}}", "remove the spaces"),
        ("{{ n }", "closing }}"),
        ("{{ }}", "empty"),
        (["{{ n }}"] * 501, "500 expressions"),
        (float("inf"), "too large"),
    ],
)
def test_a_mistake_is_refused_with_advice(source, advice):
    with pytest.raises(ExpressionError, match=advice):
        compile_template(source)


def test_the_size_limit_covers_the_whole_template():
    with pytest.raises(ExpressionError, match="pass a reference"):
        compile_template(["{{ text }}"] * 3).render({"text": "a" * 400_000})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["{{", "}}", "{%", "%}", "n", "key", *"{}'\"\\ |-"])).map("".join))
def test_any_text_renders_or_is_refused(text):
    with suppress(ExpressionError):
        template = compile_template(text)
        assert (template.render(SCOPE) == text) == template.constant
