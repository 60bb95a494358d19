"""The scheduler accepts the parameters that the worker would, and says what is wrong with others."""

import json
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from jobfabric.scheduler.rules.parameters import BadParameters, Parameters
from jobfabric.workers.plugin import parameters as of_workers

SECRET = {"type": "string", "format": "secret", "pattern": "^secret:"}
LOGIN = {"type": "object", "properties": {"port": {"type": "integer"}, "password": SECRET}}


def text(**keywords):
    return {"type": "string", **keywords}


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def fit(schema, value):
    return Parameters({"properties": {"x": schema}, "$defs": {"Login": LOGIN}}, {}).fit({"x": value})["x"]


@pytest.mark.parametrize(
    ("schema", "given", "meant"),
    [
        ({"type": "integer"}, "7", 7),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "[[1]]", [[1]]),
        (text(), "7", "7"),
        (text(pattern=r"^\w+$"), "grüß", "grüß"),
        (text(pattern=r"\A\d+\Z"), "12", "12"),
        (text(pattern=r"^(?!tmp)"), "logs", "logs"),
        (text(format="regex"), r"(?i)(?P<a>x)\Z", r"(?i)(?P<a>x)\Z"),
        (text(format="email"), "jörg@example.org", "jörg@example.org"),
    ],
)
def test_what_the_job_takes_is_accepted(schema, given, meant):
    assert fit(schema, given) == meant


@pytest.mark.parametrize(
    ("schema", "given", "said"),
    [
        ({"type": "integer", "minimum": 1}, "0", "0 is less than the minimum"),
        (text(maxLength=2), "12345", "is longer than 2 characters"),
        (text(pattern=r"^\w+$"), "a b", "does not match"),
        (text(pattern=r"^(?!tmp)"), "tmp", "does not match"),
        (text(format="email"), "nobody", "email"),
        ({"type": "array"}, "[" * 300 + "]" * 300, 'is not of type "array"'),
        ({"type": "integer"}, "[" * 300 + "]" * 300, 'is not of type "integer"'),
        ({"type": "integer"}, nested(300), "cannot be checked"),
        ({"type": "array", "items": SECRET}, ["hunter2"], "secret:NAME"),
        ({"anyOf": [{"type": "array", "items": SECRET}, {"type": "null"}]}, ["hunter2"], "secret:NAME"),
        ({"$ref": "#/$defs/Login"}, {"password": "hunter2"}, "secret:NAME"),
        ({"$ref": "#/$defs/Login"}, {"port": "x"}, r"""is not of type "integer", at \['port'\]"""),
        (text(enum=["a", "b"]), "7", '"7" is not one of'),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "x", "'x' is not integer or null"),
        ({"items": {"oneOf": [{"type": "integer"}, {"type": "null"}]}}, [1, "x"], r"'x' is of none .*, at \[1\]"),
        ({"$ref": "#/$defs/Login"}, "{password: hunter2}", 'is not of type "object"'),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_refusal_says_why_and_repeats_no_secret(schema, given, said):
    with pytest.raises(BadParameters, match=said) as refusal:
        fit(schema, given)
    assert "hunter2" not in str(refusal.value)


def optional(schema):
    return {"anyOf": [schema, {"type": "null"}]}


ROWS = {"type": "array", "items": {"$ref": "#/$defs/Row"}}


@pytest.mark.parametrize(
    ("schema", "wrap"),
    [
        (ROWS, lambda rows: rows),
        (ROWS, json.dumps),
        (optional(ROWS), lambda rows: rows),
        ({"oneOf": [ROWS, {"type": "string"}]}, lambda rows: rows),
        ({"properties": {"anyOf": optional(ROWS)}}, lambda rows: {"anyOf": rows}),
        (optional({"properties": {"rows": optional(ROWS), "key": SECRET}}), lambda rows: {"rows": rows}),
        ({"additionalProperties": {"$ref": "#/$defs/Row"}}, lambda rows: {f"{n}": row for n, row in enumerate(rows)}),
    ],
)
def test_no_row_is_looked_at_after_the_first_bad_one(schema, wrap):
    seen = []

    def refuse(value):
        seen.append(value)
        raise ValueError("never")

    row = {"properties": {"a": {"format": "refused"}}}
    parameters = Parameters({"properties": {"x": schema}, "$defs": {"Row": row}}, {"refused": refuse})
    with pytest.raises(BadParameters) as refusal:
        parameters.fit({"x": wrap([{"a": f"{n}"} for n in range(10_000)])})
    assert set(seen) <= {"0"}
    assert len(str(refusal.value)) < 500


@pytest.mark.parametrize("others", [False, {"type": "integer"}])
@pytest.mark.parametrize("names", [[f"{n}" for n in range(30_000)], ["x" * 250_000]], ids=["many", "long"])
def test_a_refusal_is_short_whatever_the_names(names, others):
    parameters = Parameters({"properties": {"count": {}}, "additionalProperties": others}, {})
    with pytest.raises(BadParameters) as refusal:
        parameters.fit(dict.fromkeys(names, "x"))
    assert len(str(refusal.value)) < 2000
    assert ("only the first 20 problems" in str(refusal.value)) == (len(names) > 1)


def test_each_ordinary_mistake_is_named():
    properties = {"count": {"type": "integer"}, "day": text(), "rate": {"maximum": 1}, "name": text()}
    parameters = Parameters({"properties": properties, "required": ["day"], "additionalProperties": False}, {})
    with pytest.raises(BadParameters) as refusal:
        parameters.fit({"count": "many", "rate": 2, "nam": "a"})
    assert refusal.value.problems == {
        "nam": "the job has no such parameter; did you mean 'name'?",
        "day": "the job needs a value for it",
        "count": '"many" is not of type "integer"',
        "rate": "2 is greater than the maximum of 1",
    }


def test_a_rule_for_several_parameters_is_told():
    with pytest.raises(BadParameters, match='"b" is a required property'):
        Parameters({"dependentRequired": {"a": ["b"]}}, {}).fit({"a": 1})


class Line(BaseModel):
    price: Decimal
    weight: float


def test_decimals_in_text_keep_their_digits_at_any_depth_and_their_bounds():
    def pay(total: Annotated[Decimal, Field(ge=0, decimal_places=2)] | None, lines: dict[str, list[Line]]): ...

    parameters = Parameters(of_workers.Parameters(pay, "pay").schema, {})
    given = {"total": "2500.10", "lines": '{"a": [{"price": 12345678901234567.10, "weight": 1.50}]}'}
    assert parameters.fit(given) == given | {"lines": {"a": [{"price": "12345678901234567.10", "weight": 1.5}]}}
    assert parameters.fit(given | {"total": "null"})["total"] is None
    for total, said in {"-0.10": "greater than or equal to 0", "1.005": "2 decimal places", "12,50": "valid"}.items():
        with pytest.raises(BadParameters, match=said):
            parameters.fit(given | {"total": total})
