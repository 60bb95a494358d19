"""The routes of the pages. Those under /parts/ give a piece of a page that a script puts in its place."""

from . import access, calendars, flows, forecast, overview, reference, registry, runs, schedules, sign_in

ROUTERS = [
    each.router
    for each in (access, calendars, flows, forecast, overview, reference, registry, runs, schedules, sign_in)
]
