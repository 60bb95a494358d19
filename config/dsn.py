"""Turns a PostgreSQL URL, as people paste it, into the options that libpq takes."""

import re
import ssl
from urllib.parse import parse_qsl, urlsplit

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

# These tune other clients. Sent to the server as settings, they would be refused.
OTHER_CLIENTS = ("connection_limit", "pgbouncer", "pool_timeout", "prepared_statement_", "statement_cache_", "supa")

_LIBPQ = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}


def connection_options(url: str) -> dict[str, str]:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    try:
        found = conninfo_to_dict(f"postgresql://{login.replace('@', '%40')}{at}{hosts}{parts.path}")
        options = {name: str(value) for name, value in found.items()}
        if not all(port.isdigit() for port in options.get("port", "").split(",") if port):
            raise ProgrammingError
    except ProgrammingError:  # its text may hold a piece of the password
        raise ConnectionError("its port is no number; in a password, write / ? # % as %2F %3F %23 %25") from None
    query = parse_qsl(parts.query)
    return options | _from_query(dict(query) | _hosts_in(query))


def _hosts_in(query: list[tuple[str, str]]) -> dict[str, str]:
    """SQLAlchemy writes several as `?host=first:5432&host=second:5432`."""
    places = [value for name, value in query if name == "host"]
    if not (places and all(re.fullmatch(r"[^:]+:\d+", place) for place in places)):
        return {"host": ",".join(places)} if places else {}
    hosts, ports = zip(*(place.split(":") for place in places), strict=True)
    return {"host": ",".join(hosts), "port": ",".join(ports)}


def _from_query(query: dict[str, str]) -> dict[str, str]:
    given = {name: value for name, value in query.items() if not name.startswith(OTHER_CLIENTS)}
    if (schema := given.pop("schema", "public")) != "public":
        given["search_path"] = f'"{schema}"'
    if demand := given.pop("ssl", None):  # as JDBC and asyncpg spell it
        given.setdefault("sslmode", {"true": "require", "false": "disable"}.get(demand, demand))
    if given.get("sslrootcert") == "system":  # the driver brings a TLS library that looks elsewhere
        paths = ssl.get_default_verify_paths()
        given |= {"sslmode": "verify-full", "sslrootcert": paths.cafile or paths.openssl_cafile}
    options = {"target_session_attrs": "primary"} | {name: value for name, value in given.items() if name in _LIBPQ}
    settings = [f"-c {_escaped(f'{name}={value}')}" for name, value in given.items() if name not in _LIBPQ]
    return options | ({"options": " ".join([options.get("options", ""), *settings])} if settings else {})


def _escaped(setting: str) -> str:
    return setting.replace("\\", "\\\\").replace(" ", "\\ ")
