"""The templates, and the headers that every page is sent with."""

from functools import cache
from typing import Any

from aiohttp.web import Request, Response
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...config.problems import without_colours
from ...scheduler.views.view import instant
from ..api.responses import STATUS_HEADERS
from ..api.state import STATE
from ..schemas import parameter_schema, plain, properties, references, type_name
from ..wording import (
    amount,
    as_text,
    bulk_sentence,
    channel_health,
    counted,
    differences,
    expected_remark,
    is_overdue,
    lock_sentence,
    pace,
    tally,
)
from .display import duration, first_line, in_utc, label, look, rule_of, split_at_times, wall_time
from .forms.fields import Field
from .remedies import reworded

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_FILTERS = (
    as_text,
    bulk_sentence,
    channel_health,
    counted,
    duration,
    expected_remark,
    first_line,
    in_utc,
    label,
    lock_sentence,
    reworded,
    split_at_times,
    tally,
    wall_time,
    without_colours,
)
_GLOBALS = (
    amount,
    is_overdue,
    pace,
    Field,
    differences,
    look,
    parameter_schema,
    plain,
    properties,
    references,
    rule_of,
    type_name,
)


def _with_blank(address: str, name: str = "id") -> str:
    """The address of one thing in a list, with a blank for its name that static/forms.js fills."""
    path, mark, query = address.partition("?")
    return f"{path}/{{{name}}}{mark}{query}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.filters |= {"percent": "{:.3f}%".format, "with_blank": _with_blank}
    environment.globals.update({each.__name__: each for each in _GLOBALS})
    return environment


def render(request: Request, template: str, context: dict[str, Any], status: int = 200) -> Response:
    now = instant(request.app[STATE].scheduler.now())
    page = _templates().get_template(template).render(context, now=now, http_status=status)
    return Response(
        text=page, status=status, headers=HEADERS | STATUS_HEADERS.get(status, {}), content_type="text/html"
    )


def redirect(address: str) -> Response:
    return Response(status=303, headers=HEADERS | {"Location": address})
