"""The scheduler's remedies name commands and flags. In the console they name its own controls."""

import re
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ..api.cookies import SAME_SITE_HEADER

OUR_SCRIPTS = "jobfabric-console"  # as static/api.js names itself

_REMEDIES = {
    r"use --force": "tick “Even if another run is unfinished”",
    r"swap --from and --to": "swap From and To",
    r"backfill it with --again": "backfill it with “Also the firings that succeeded”",
    r"so --again adds no run[^.]*": "so no run is added",
    r"`(?:jobfabric )?run approve \S+`": "someone approves it",
    r"`schedule run \S+ --date (\S+)`": r"Run now with the business date \1",
    r"`schedule backfill \S+ --again`": "Backfill with “Also the firings that succeeded”",
    r"`flow rerun[^`]*`": "Rerun on the flow's page",
    r"`flow run`": "“Run this date” on the flow's page",
    r"`schedule run --date`": "Run now with its business date",
    r"`schedule run`": "Run now",
    r"`(?:schedule|run) (backfill|rename|resume|retry|stop)`": lambda found: found[1].capitalize(),
    r"use `(?:schedule|calendar|blackout) edit` to change it": "choose another name",
    r"`(?:schedule|calendar) reset`": "Reset edits",
    r"`(channel) set`|`(tenant) create`": lambda found: f"the {(found[1] or found[2]).capitalize()}s page",
    r"`(?:jobfabric )?(run|channel) list[^`]*`": lambda found: f"the {found[1].capitalize()}s page",
    r"`(?:jobfabric )?alert list`": "the inbox",
    r"`workers`(?= shows)": "the Workers page",
    r"`job list`": "the registry",
    r"the next `apply` brings": "applying that again brings",
    r"set enabled = false": "untick Enabled",
    r"; check JOBFABRIC_TOKEN": "",
    r"; (?:run `jobfabric login`, or )?set JOBFABRIC_TOKEN, or send `[^`]*`": "; sign in again",
    r"(expected (?:a whole number|true or false)), without quotes": r"\1",
    r'write type = "only" to keep just the marked days, or "exclude" to close them': "choose another type",
    r'add until = "06:00" or a max_runtime': "give it Until or Max runtime",
}
_PATTERNS = [(re.compile(pattern), words) for pattern, words in _REMEDIES.items()]
_FOR_A_TERMINAL = re.compile(r"; [^;]*(`[a-z]+ [^`]+`| --\w|JOBFABRIC_)[^;]*$")
_SENTENCES = ("message", "sentence", "advice")


def reworded(text: str) -> str:
    """Only known phrases are changed, since a job's own error may be among the words."""
    for pattern, words in _PATTERNS:
        text = pattern.sub(words, text)  # type: ignore[call-overload]
    return text


def without_commands(message: str) -> str:
    """For the scheduler's own words. A remedy that the console has no control for is left out."""
    return _FOR_A_TERMINAL.sub("", reworded(message))


def _reword_all(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_reword_all, value))
    if not isinstance(value, dict):
        return value
    return {
        key: without_commands(each) if key in _SENTENCES and isinstance(each, str) else _reword_all(each)
        for key, each in value.items()
    }


@web.middleware
async def reword_answers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """What the API says of a change that one of our scripts has asked for."""
    response = await handler(request)
    ours = request.method != "GET" and request.headers.get(SAME_SITE_HEADER) == OUR_SCRIPTS
    if ours and isinstance(response, web.Response) and response.content_type == "application/json":
        assert isinstance(response.body, bytes)
        response.body = msgspec.json.encode(_reword_all(msgspec.json.decode(response.body)))
    return response
