"""The routes of the pages. Those under /parts/ give a piece of a page that a script puts in its place."""

from . import (
    access,
    audit,
    calendars,
    flows,
    forecast,
    inbox,
    overview,
    queues,
    reference,
    registry,
    runs,
    schedules,
    sign_in,
)

ROUTERS = [
    each.router
    for each in (
        access,
        audit,
        calendars,
        flows,
        forecast,
        inbox,
        overview,
        queues,
        reference,
        registry,
        runs,
        schedules,
        sign_in,
    )
]
