"""Tenants, tokens and the audit log."""

from typing import Any

from typing_extensions import TypedDict

from .common import Instant, Problem, Role


class Tenant(TypedDict):
    name: str
    description: str
    active: bool
    notify: list[str]
    created_at: Instant


class Rights(TypedDict):
    role: Role
    jobs: list[str]  # patterns; with none, it is not narrowed in that way
    schedules: list[str]
    approves: bool


class Token(Rights):
    id: str
    name: str
    tenant: str
    state: str  # active, expired or revoked
    created_at: Instant
    created_by: str
    expires_at: Instant | None
    revoked_at: Instant | None


class NewToken(Token):
    token: str  # shown this once
    warnings: list[Problem]


class RevokedToken(Token):
    warnings: list[Problem]


class Grant(Rights):
    id: str
    group: str  # as the identity provider names it
    tenant: str
    created_at: Instant
    created_by: str


class NewGrant(Grant):
    warnings: list[Problem]


class SignInMethods(TypedDict):
    single_sign_on: bool


class Identity(Rights):
    name: str
    tenant: str  # that the request acts in
    system: bool  # the token reaches every tenant


class SignInCode(TypedDict):
    code: str
    expires_at: Instant


class AuditEntry(TypedDict):
    id: int
    at: Instant
    actor: str
    action: str
    subject: str
    before: Any
    after: Any
