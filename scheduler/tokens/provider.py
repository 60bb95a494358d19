"""The identity provider, through Authlib: OpenID Connect's code flow with PKCE. Every call here blocks.

Authlib checks the provider's metadata, and each ID token's signature, issuer, audience, expiry and nonce.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.base_client.errors import MismatchingIssuerError
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError

from ...config import Settings
from .provider_types import Pending, ProviderError, Session
from .token import BadToken

ANSWER_SECONDS = 5
WANTED_SCOPES = ("groups", "offline_access")  # beside the usual ones, if the provider lists them
# By these a later ID token is checked. Not by `auth_time`, which Cognito and others move at a renewal.
_KEPT_CLAIMS = ("iss", "sub", "aud", "nonce")
# Refusals that say nothing of the person. With Entra ID, a client's secret expires.
_OUTAGES = ("server_error", "temporarily_unavailable", "too_many_requests", "invalid_client")


class _Client(OAuth2Mixin[requests.Response], OpenIDMixin, BaseApp[requests.Response]):
    client_cls = OAuth2Session


def what_to_ask(metadata: Mapping[str, Any], scopes: str | None) -> dict[str, str]:
    """The parameters of a sign-in that depend on the provider."""
    offered = [scope for scope in WANTED_SCOPES if scope in metadata.get("scopes_supported", ())]
    wanted = scopes.split() if scopes else ["profile", "email", *offered]
    asked = {"scope": " ".join(dict.fromkeys(["openid", *wanted]))}
    if metadata["issuer"] == "https://accounts.google.com":  # its way to a refresh token, in place of offline_access
        asked |= {"access_type": "offline", "prompt": "consent"}
    return asked


class Provider:
    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer
        self._scopes = settings.oidc_scopes
        self._client = _Client(
            FrameworkIntegration("jobfabric"),
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "default_timeout": ANSWER_SECONDS},
        )

    def begin(self, redirect_uri: str) -> tuple[str, dict[str, str]]:
        """Where to send the browser, and what `Pending` needs of this."""
        with self._asking() as metadata:
            made = self._client.create_authorization_url(redirect_uri, **what_to_ask(metadata, self._scopes))
            return made.pop("url"), made

    def finish(self, pending: Pending, code: str) -> tuple[Session, dict[str, Any]]:
        """Gives what the provider says of the person too."""
        with self._asking():
            answer = self._client.fetch_access_token(
                pending.redirect_uri, code=code, code_verifier=pending.code_verifier
            )
            if not (claims := self._client.parse_id_token(answer, pending.nonce)):
                raise BadToken("the identity provider gave no ID token")
            kept = {name: claims[name] for name in _KEPT_CLAIMS if name in claims}
            session = Session(answer["access_token"], answer.get("refresh_token"), kept, answer.get("scope"))
        try:
            return session, claims | self.describe(session)
        except BadToken:  # AD FS and Entra ID may give an access token that their own user info does not take
            session.has_user_info = False
            return session, dict(claims)

    def refresh(self, session: Session) -> dict[str, Any]:
        """Renews the session in place, if it can be renewed. Gives the claims of a new ID token, if one came."""
        if session.refresh_token is None:
            return {}
        with self._asking():
            # The standard lets the scope be left out, but Entra ID may then refuse, or give no ID token.
            answer = self._client.fetch_access_token(
                grant_type="refresh_token", refresh_token=session.refresh_token, scope=session.scope
            )
            session.access_token = answer["access_token"]
            session.refresh_token = answer.get("refresh_token") or session.refresh_token
            return dict(self._client.parse_refreshed_id_token(answer, session.claims) or {})

    def describe(self, session: Session) -> dict[str, Any]:
        """What the provider says of the person now."""
        with self._asking() as metadata:
            if not (session.has_user_info and "userinfo_endpoint" in metadata):
                return {}
            token = {"access_token": session.access_token, "token_type": "Bearer", "userinfo": session.claims}
            return dict(self._client.userinfo(token=token))

    @contextmanager
    def _asking(self) -> Iterator[Mapping[str, Any]]:
        """Raises `BadToken` if the provider says no, and `ProviderError` if it says nothing of use."""
        metadata: Mapping[str, Any] = {}
        try:
            metadata = self._client.load_server_metadata()
            methods = metadata.get("token_endpoint_auth_methods_supported")
            if self._client.client_secret and methods and "client_secret_basic" not in methods:
                self._client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
            yield metadata
        except BadToken:
            raise
        except MismatchingIssuerError as error:
            found = error.description.partition(" If ")[0]
            raise ProviderError(f"{found} Set JOBFABRIC_OIDC_ISSUER to the issuer, with your tenant's id") from error
        except (AuthlibBaseError, JoseError) as error:
            if not metadata or error.error in _OUTAGES:
                raise ProviderError(f"{error}") from error
            raise BadToken(f"the identity provider's answer was no: {str(error).rstrip(': '):.300}") from error
        except requests.HTTPError as error:
            if metadata and error.response is not None and error.response.status_code in (400, 401, 403):
                raise BadToken("the identity provider no longer accepts this sign-in") from error
            raise ProviderError(str(error)) from error
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            raise ProviderError(f"{type(error).__name__}: {error}") from error
