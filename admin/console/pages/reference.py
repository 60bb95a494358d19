"""The reference of the HTTP API, drawn from its OpenAPI document."""

import asyncio
from typing import Any

from aiohttp.web import Response

from ...api import openapi
from ...api.routing import Router
from ..visits import ScopedVisit

router = Router(prefix="")


@router.get("/reference")
async def reference(visit: ScopedVisit) -> Response:
    document = await asyncio.to_thread(openapi.document)
    operations: dict[str, list[tuple[str, str, Any]]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            operations.setdefault(operation.get("tags", ["other"])[0], []).append((method, path, operation))
    schemas = dict(sorted(document["components"]["schemas"].items()))
    return await visit.page(
        "reference.html", "reference", operations=operations, schemas=schemas, document_url=openapi.DOCUMENT_PATH
    )
