"""What a process reads from its environment."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..timetable import parse_duration
from .entry import explain, lower_case, named
from .home import DEFAULT_LISTEN, default_home
from .problems import DefinitionError
from .urls import redact_url

PREFIX = "JOBFABRIC_"


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        url = url.strip()
        scheme, separator, _ = url.partition("://")
        # A driver's name, as in postgresql+psycopg://, is how people have it from other programs.
        if not separator or scheme.partition("+")[0].lower() not in schemes:
            # The value is not shown: with no scheme, nothing says where a password is.
            raise ValueError(f"expected a URL that begins with {' or '.join(f'{each}://' for each in schemes)}")
        return url

    return AfterValidator(check)


def _split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})", address.strip())
    if not found or int(found[3]) > 65535:
        raise ValueError(f"expected HOST:PORT, as in 127.0.0.1:8470 or [::1]:8470, not {redact_url(address)!r}")
    return found[1] or found[2], int(found[3])


def _address(address: str) -> str:
    _split_address(address)
    return address.strip()


def _a_second_or_more(text: str) -> str:
    if parse_duration(text) < 1:
        raise ValueError("must be 1s at least")
    return text


def _issuer(url: str) -> str:
    url = url.strip().removesuffix("/.well-known/openid-configuration")
    if not re.fullmatch(r"(https://[^/\s@?#]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?", url):
        raise ValueError("expected an address that begins with https://, since the provider's word signs people in")
    return url


def _expand_user(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"no home folder is known for {path.parts[0]}; write the full path") from None


UserPath = Annotated[Path, AfterValidator(_expand_user)]


class Settings(BaseSettings):
    """Each field is read from the variable JOBFABRIC_<FIELD>. An empty variable counts as unset."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, hide_input_in_errors=True)

    home: UserPath = Field(
        default_factory=default_home,
        description="The folder that holds the SQLite file, its key and the first admin token.",
    )
    broker_url: Annotated[str, _url("amqp", "amqps")] | None = Field(
        default=None, repr=False, description="RabbitMQ's address. Without it, the in-process bus is used."
    )
    database_url: Annotated[str, _url("postgresql", "postgres", "sqlite")] | None = Field(
        default=None, repr=False, description="The database's address. Without it, SQLite in the home folder is used."
    )
    listen: Annotated[str, AfterValidator(_address)] = Field(
        default=DEFAULT_LISTEN, description="The host and port of the HTTP API and console, or of `worker --probes`."
    )
    lease: Annotated[str, AfterValidator(_a_second_or_more)] = Field(
        default="30s", description="How long a worker may be silent before its runs are lost."
    )
    url: Annotated[str, _url("http", "https")] | None = Field(
        default=None, repr=False, description="For clients: the server's address. Without it, the local server."
    )
    token: str | None = Field(
        default=None, repr=False, description="For clients: the API token. Without it, the one in the home folder."
    )
    tenant: Annotated[str, named("tenant")] | None = Field(
        default=None, description="For clients: the tenant to act in. Without it, the token's own."
    )
    first_token: str | None = Field(
        default=None,
        repr=False,
        description="For `serve`: a system admin's token of your own making, in place of the one in the home folder.",
    )
    key: str | None = Field(
        default=None,
        repr=False,
        description="For `serve`: long random text that encrypts channels' URLs. On SQLite the home folder has one.",
    )
    old_key: str | None = Field(
        default=None, repr=False, description="For `serve`: the key before, while you change to another."
    )
    oidc_issuer: Annotated[str, AfterValidator(_issuer)] | None = Field(
        default=None, description="For single sign-on: the address of your OpenID Connect provider."
    )
    oidc_client_id: str | None = Field(
        default=None, validate_default=True, description="The id under which that provider knows jobfabric."
    )
    oidc_client_secret: str | None = Field(
        default=None, repr=False, description="The secret that goes with it. Without it, jobfabric is a public client."
    )
    oidc_scopes: str | None = Field(
        default=None,
        description="The scopes to ask for. Without it, profile and email, and groups and offline_access if offered.",
    )
    oidc_groups_claim: str = Field(
        default="groups",
        description="The claim that lists a person's groups, or several with spaces between them. "
        "Each may be a path, such as realm_access.roles.",
    )
    oidc_recheck: Annotated[str, AfterValidator(_a_second_or_more)] = Field(
        default="5m", description="How long someone whom the provider has removed may keep their access."
    )
    log_format: Annotated[Literal["text", "json"], BeforeValidator(lower_case)] = Field(
        default="text", description="The form of the service log: text or json."
    )
    log_level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(lambda level: str(level).upper())
    ] = Field(default="INFO", description="The least severe level that is logged.")
    ping_url: Annotated[str, _url("http", "https")] | None = Field(
        default=None, repr=False, description="An outside address that a scheduler calls while it is healthy."
    )
    backup_dir: UserPath | None = Field(
        default=None, description="The folder that backups are written to. Without it, `backups` in the home folder."
    )
    secrets_dir: UserPath | None = Field(default=None, description="For workers: the folder that holds secrets.")
    worker_config: UserPath | None = Field(
        default=None, description="For workers: the TOML file that names commands, brokers, mail servers and folders."
    )

    @field_validator("oidc_client_id")
    @classmethod
    def _with_issuer(cls, client_id: str | None, read: ValidationInfo) -> str | None:
        if "oidc_issuer" in read.data and (client_id is None) != (read.data["oidc_issuer"] is None):
            raise ValueError(f"set both this and {PREFIX}OIDC_ISSUER, or neither")
        return client_id

    @property
    def store_url(self) -> str:
        return self.database_url or f"sqlite:///{self.home / 'jobfabric.db'}"

    @property
    def backup_folder(self) -> Path:
        return (self.backup_dir or self.home / "backups").absolute()

    @property
    def host(self) -> str:
        return _split_address(self.listen)[0]

    @property
    def port(self) -> int:
        return _split_address(self.listen)[1]

    @property
    def lease_seconds(self) -> float:
        return parse_duration(self.lease)


def load_settings() -> Settings:
    """The settings in the environment. Raises a one-line DefinitionError that names the variable at fault."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise DefinitionError.at((f"{PREFIX}{first['loc'][0]}".upper(),), explain(first)) from None
