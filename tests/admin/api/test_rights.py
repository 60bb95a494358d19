"""Every route, with every role and every way of narrowing it."""

import re

ROLES = ["enqueuer", "viewer", "operator", "admin"]
# By who may use them. A narrowed token is let in only to the routes that are marked with `+`.
NEEDS = {
    "anyone": "GET /healthz, GET /readyz, POST session, DELETE session, GET sign-in-methods",
    "any role": """
        +POST terminal-sign-ins, +GET me,
        +GET runs, +GET causes, +GET runs/{id}, +GET runs/{id}/logs, +GET runs/{id}/children,
    """,
    "enqueuer": "+POST runs",
    "approver": "+POST runs/{id}/approve, +POST runs/{id}/reject",
    "viewer": """
        +GET export, +GET export.toml, +GET replanning, +GET preview, +GET events, +POST sign-in-codes,
        +GET schedules, +GET schedules/{name}, +GET schedules/{name}/why, +GET schedules/{name}/changes,
        +GET calendars, +GET calendars/{name}, +GET calendars/{name}/days,
        +GET forecast, +GET forecast.ics, +GET blackouts, GET blackouts/{name},
        +GET flows, +GET flows/{step}, +GET flows/{step}/firings,
        +GET jobs, +GET jobs/{name}, +GET groups, GET workers, GET limits, +GET queues, +GET queues/{name},
        GET status, GET overview, GET /metrics, GET audit, GET channels, GET tenants,
        +GET bulk-actions, +GET bulk-actions/{id}, +GET bulk-actions/{id}/states,
        GET alerts, GET alerts/{id}, GET alerts/{id}/runs,
    """,
    "operator": """
        +POST schedules/{name}/pause, +POST schedules/{name}/resume, +POST pause, +POST resume,
        +POST schedules/{name}/run, +POST schedules/{name}/backfill, +DELETE schedules/{name}/backfill,
        +POST schedules/{name}/skip, +POST schedules/{name}/move, +POST schedules/{name}/undo,
        +POST runs/{id}/stop, +POST runs/{id}/retry, +POST runs/{id}/resolve,
        +POST flows/{step}/run, +POST flows/{step}/rerun, +POST signals/{name},
        +POST bulk-actions, +POST bulk-actions/{id}/start, +POST bulk-actions/{id}/cancel,
        +POST jobs/{name}/pause, +POST jobs/{name}/resume, +PATCH queues/{name},
        POST alerts/{id}/dismiss, POST alerts/dismiss,
    """,
    "admin": """
        +POST apply, +POST schedules, +PATCH schedules/{name}, +DELETE schedules/{name},
        +POST schedules/{name}/reset, +POST schedules/{name}/rename,
        POST calendars, PATCH calendars/{name}, DELETE calendars/{name}, POST calendars/{name}/reset,
        POST blackouts, PATCH blackouts/{name}, DELETE blackouts/{name}, POST blackouts/{name}/reset,
        POST channels, PUT channels/{name}, DELETE channels/{name}, POST channels/{name}/test,
        PUT channels/{name}/default, DELETE channels/{name}/default,
        PATCH tenants/{name}, GET tokens, POST tokens, DELETE tokens/{name},
        GET grants, POST grants, DELETE grants/{name},
    """,
    "system": """
        PUT groups/{name}, DELETE jobs/{name}, PATCH limits/{name}, DELETE limits/{name},
        POST workers/{name}/drain, POST workers/{name}/resume,
        POST tenants, POST tenants/{name}/deactivate, POST tenants/{name}/activate,
    """,
}
ROUTES = [
    (*route.strip().lstrip("+").split(), needed, "+" in route)
    for needed, routes in NEEDS.items()
    for route in routes.split(",")
    if route.strip()
]
# Each pattern fits every name, so a refusal is for being narrowed at all.
KINDS = {"whole": {}, "jobs": {"jobs": ["*"]}, "both": {"jobs": ["*"], "schedules": ["*"]}}


def is_let_in(token, needed, takes_narrowed):
    role, narrowed = token["role"], token["role"] == "enqueuer" or token["jobs"]
    if narrowed and not takes_narrowed:
        return False
    return {
        "any role": True,
        "enqueuer": role != "viewer",
        "approver": token["name"].endswith("approver") or (role == "admin" and not narrowed),
        "system": role == "admin" and token["tenant"] == "system",
    }.get(needed, needed in ROLES[: ROLES.index(role) + 1])


def test_each_route_says_who_may_use_it(browser):
    served = {
        (method.upper(), path.removeprefix("/api/v1/"))
        for path, operations in browser.get("openapi.json").json()["paths"].items()
        for method in operations
    }
    assert served == {route[:2] for route in ROUTES}, "say in NEEDS who may use each route"


def test_every_route_with_every_role_and_a_foreign_tenant(fabric, tenant, browser):
    own, system = (fabric.client_with(fabric.token, name) for name in (tenant, "system"))
    tokens = [own.create_token(f"{role}-{kind}", role, **KINDS[kind]) for role in ROLES for kind in ("whole", "jobs")]
    tokens += [
        own.create_token("approver", "viewer", approves=True),
        own.create_token("narrowed-approver", "viewer", approves=True, **KINDS["both"]),
        system.create_token(f"{tenant}-narrowed", "admin", **KINDS["jobs"]),
        *(system.create_token(f"{tenant}-{role}", role) for role in ROLES[1:]),
    ]
    foreign = fabric.new_token(tenant, "admin", "default")
    for method, path, needed, takes_narrowed in ROUTES:
        address = re.sub(r"{\w+}", tenant if path.startswith("tenants") else "0", path)

        def status(token, within=tenant, method=method, address=address):
            headers = {"X-Requested-With": "jobfabric"} | ({"Authorization": f"Bearer {token}"} if token else {})
            url = fabric.url + address if address.startswith("/") else address
            return browser.request(method, url, params={"tenant": within}, headers=headers).status_code

        if needed == "anyone":
            assert status(None) in (200, 204, 404, 422), path
            continue
        assert status(None) == status("jf_wrong") == 401, (method, path)
        assert status(foreign) == 403, (method, path)
        assert status(tokens[-2]["token"], "system") == status(tokens[-4]["token"], "system") == 403, (method, path)
        for token in tokens:
            expected = (200, 201, 204, 404, 422) if is_let_in(token, needed, takes_narrowed) else (403,)
            if token["schedules"] and method != "GET" and path.startswith(("jobs/", "queues/")):
                expected = (403,)  # these go for a job's runs of every schedule
            assert status(token["token"]) in expected, (method, path, token["name"])
