"""An OpenID Connect provider, on Django OAuth Toolkit: `python identity_provider.py PORT FOLDER`.

It demands PKCE, and takes a refresh token that comes twice for a stolen one. Its client is `jobfabric`, with the secret
`secret`. Anyone signs in by their name alone, once `POST /people` has made them.
"""

import json
import sys

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings

PORT, FOLDER = int(sys.argv[1]), sys.argv[2]
KEY = rsa.generate_private_key(65537, 2048).private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
APPS = ["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"]
settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=APPS,
    MIGRATION_MODULES=dict.fromkeys(app.rpartition(".")[2] for app in APPS),
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{FOLDER}/provider.db"}},
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    LOGIN_URL="/login",
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": KEY.decode(),
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
        "PKCE_REQUIRED": True,
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "SCOPES": dict.fromkeys(["openid", "profile", "email", "groups"], ""),
    },
)
django.setup()

# ruff: noqa: E402
from django.contrib import auth
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import include, path
from oauth2_provider.models import Application
from oauth2_provider.oauth2_validators import OAuth2Validator


class Validator(OAuth2Validator):
    oidc_claim_scope = OAuth2Validator.oidc_claim_scope | {"groups": "groups"}

    def get_additional_claims(self, request):
        name, groups = request.user.username, [group.name for group in request.user.groups.all()]
        return {"email": name, "preferred_username": name, "groups": groups}


def login(request):
    if request.method == "GET":
        return HttpResponse('<form method="post"><input name="name" aria-label="Name"><button>Go on</button></form>')
    auth.login(request, User.objects.get(username=request.POST["name"]))
    return HttpResponseRedirect(request.GET["next"])


def people(request):
    """With no `groups`, the person is removed."""
    given = json.loads(request.body)
    person, _ = User.objects.get_or_create(username=given["name"])
    if "groups" in given:
        person.groups.set(Group.objects.get_or_create(name=name)[0] for name in given["groups"])
    else:
        person.delete()
    return HttpResponse()


def client(request):
    known = Application.objects.get()
    known.redirect_uris += " " + request.POST["callback"]
    known.save()
    return HttpResponse()


urlpatterns = [path("login", login), path("people", people), path("client", client)]
urlpatterns.append(path("o/", include("oauth2_provider.urls")))

call_command("migrate", run_syncdb=True, verbosity=0)
Application.objects.create(
    client_id="jobfabric",
    client_secret="secret",
    hash_client_secret=False,
    client_type="confidential",
    authorization_grant_type="authorization-code",
    algorithm="RS256",
    skip_authorization=True,
)
run("127.0.0.1", PORT, get_wsgi_application(), threading=True)
