"""The route of the event feed."""

from typing import Annotated

from aiohttp.web import Request
from pydantic import Field

from ....broker.patterns import check_patterns
from ....config import DefinitionError
from ....config import answers as a
from ..access import ScopedViewer
from ..polling import poll
from ..routing import Router, Wait

router = Router("runs")


@router.get("/events")
async def events(
    caller: ScopedViewer,
    request: Request,
    pattern: str = "#",
    after: Annotated[int | None, Field(ge=0, lt=2**53)] = None,
    wait: Wait = 0,
) -> a.Events:
    """The events after a position that fit a topic pattern: with no position, from now on.

    The answer is 410 if some of them are no longer kept.
    """
    try:
        check_patterns([pattern])
    except ValueError as error:
        raise DefinitionError.at(("pattern",), str(error)) from None

    async def read() -> a.Events:
        nonlocal after
        page = await caller.reader.events(pattern, after)
        after = page["position"]
        return page

    return await poll(request, wait, read, lambda page: page["items"])
