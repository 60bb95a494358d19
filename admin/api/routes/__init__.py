"""The routes, by subject."""

from . import (
    alerts,
    audit,
    bulk,
    definitions,
    events,
    flows,
    forecast,
    health,
    limits,
    queues,
    registry,
    runs,
    schedules,
    sign_in,
    tenants,
    tokens,
)

# In the order of the OpenAPI document.
ROUTERS = (
    definitions.router,
    schedules.router,
    forecast.router,
    runs.router,
    bulk.router,
    flows.router,
    events.router,
    registry.router,
    queues.router,
    limits.router,
    health.router,
    alerts.router,
    audit.router,
    tenants.router,
    tokens.router,
    sign_in.router,
    health.probes,
)
