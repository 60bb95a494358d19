"""The address that Prometheus scrapes."""

from fastapi import APIRouter, Request, Response

from ...scheduler import SYSTEM_TENANT
from .access import Viewer

router = APIRouter(tags=["probes"])


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(caller: Viewer, request: Request) -> Response:
    """The figures of every tenant that the token reaches, in Prometheus's text form."""
    from ...scheduler.telemetry.prometheus import CONTENT_TYPE, scrape

    def shows(tenant: str) -> bool:
        if caller.token.tenant == SYSTEM_TENANT and not request.query_params.get("tenant"):
            return tenant != SYSTEM_TENANT or caller.system_admin
        return tenant == caller.tenant

    return Response(await scrape(request.app.state.metrics, shows), media_type=CONTENT_TYPE)
