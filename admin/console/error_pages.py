"""What a visitor sees on an error."""

from contextlib import suppress

from aiohttp.web import Request, Response

from ..api.callers import identify
from ..api.responses import EXPECTED, explain
from .remedies import without_commands
from .rendering import redirect, render
from .visits import Visit, with_query

_ADVICE = {
    403: ("You cannot see this page", "Ask an admin for a role that reaches it."),
    404: ("There is nothing here", "It may have been deleted, or belong to another tenant."),
    503: ("The scheduler is not available", "Reload the page in a moment."),
}
_OTHER_ADVICE = ("This page cannot be shown", "Check the address, or start again.")


async def error_page(request: Request, error: Exception) -> Response:
    told = explain(request, error)
    if told.status == 401:
        wanted = request.raw_path
        return redirect(with_query("/sign-in", {"next": wanted != "/" and wanted}))
    title, remedy = _ADVICE.get(told.status, _OTHER_ADVICE)
    context = {"title": title, "message": without_commands(str(told)), "remedy": remedy}
    if told.status not in (400, 503):
        with suppress(*EXPECTED):  # whoever cannot be identified gets the page without its menu
            visit = Visit(request, await identify(request))
            if told.status == 403 and request.path == "/" and visit.caller.token.role != "enqueuer":
                return redirect(visit.link("schedules"))  # the overview is not narrowed
            return await visit.page("error.html", None, told.status, **context)
    return render(request, "error.html", context, told.status)
