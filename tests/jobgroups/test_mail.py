"""Against aiosmtpd and pymap, on loopback."""

import contextlib
import email
import imaplib
import json
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock
from urllib.parse import parse_qsl

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult
from imapclient import IMAPClient

from jobfabric.jobgroups.mail import inbound, outbound
from jobfabric.jobgroups.mail.receiving import Inbound
from jobfabric.jobgroups.mail.sending import Outbound
from jobfabric.workers.testing import run_job
from tests.jobgroups.kit import Queues, Running, configure, imap_server
from tests.support import free_port
from tests.support.certificates import Certificates

LOGIN = {"user": "ada", "password": "secret:mail"}
SECRETS = {"mail": "hunter2"}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def queues(monkeypatch, broker_url):
    monkeypatch.setenv("JOBFABRIC_BROKER_URL", broker_url)
    with contextlib.closing(Queues(broker_url)) as queues:
        yield queues


class PostOffice:
    """Treats each address as its name says."""

    def __init__(self):
        self.mails = []
        self.busy = 1
        self.verdict = None  # on the content of every mail
        self.tokens = []

    async def auth_XOAUTH2(self, server, arguments):
        login = re.fullmatch(rb"user=ada\x01auth=Bearer (.*)\x01\x01", await server.challenge_auth(""))
        self.tokens.append(login[1].decode())
        if not login[1].startswith(b"access-"):
            await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=login[1].startswith(b"access-"), handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if address.startswith("banned"):
            return "550 not from you"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown"):
            return "550 no such user"
        if address.startswith("busy") and self.busy:
            self.busy -= 1
            return "451 try later"
        if address.startswith("full") or (address.startswith("extra") and envelope.rcpt_tos):
            return "552 no room"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.verdict:
            return self.verdict
        if "crash@to.test" in envelope.rcpt_tos:
            server.transport.abort()
        else:
            self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content)))
        return "250 OK"


@pytest.fixture
def smtp(monkeypatch, tmp_path, certificates, queues):
    """Starts a server, and configures the bridge `out` for it."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificates.server_certificate, certificates.server_key)
    kinds = {
        "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
        "plain": {"auth_require_tls": False},
    }

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"ada", b"hunter2"), handled=False)

    def start(kind="starttls", **keys):
        office, port = PostOffice(), free_port()
        server = Controller(office, "127.0.0.1", port, authenticator=authenticate, **kinds[kind])
        server.start()
        stack.callback(server.stop)
        table = {"host": "localhost", "port": port, "ca_file": str(certificates.authority), "queue": queues.name}
        table |= LOGIN | {"sender": "office@from.test", "to": "usual@to.test", "interval": "0.05s"} | keys
        configure(monkeypatch, tmp_path, {"mail-outbound": {"out": {k: v for k, v in table.items() if v}}})
        return office

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize(("kind", "queue_type"), [("starttls", "classic"), ("tls", "quorum")])
def test_messages_go_out_in_order_and_then_leave_the_queue(smtp, queues, kind, queue_type):
    office = smtp(kind, security=kind)
    queues.declare(queues.name, queue_type=queue_type)
    queues.publish(queues.name, b"one\n.\nmore", {"subject": "First\r\nBcc: x@to.test", "to": "ann@to.test"})

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: office.mails)
        queues.channel.basic_publish("", queues.name, b"two")
        window.until(lambda: len(office.mails) == 2)

    assert [(to, mail["Subject"], mail.get_payload()) for to, mail in office.mails] == [
        (["ann@to.test"], "First Bcc: x@to.test", "one\r\n.\r\nmore\r\n"),
        (["usual@to.test"], "", "two\r\n"),
    ]
    assert (window.run.result["sent"], queues.depth(queues.name), window.log) == (2, 0, "")


def test_poison_messages_neither_block_nor_vanish(smtp, queues):
    office = smtp(retry_delay="0.05s", tries=2)
    queues.declare(queues.name)
    queues.publish(queues.name, b"malformed", {"to": "nobody"}, expiration="60000", message_id="kept")
    queues.publish(queues.name, b"\xff")
    queues.publish(queues.name, b"unknown", {"to": "unknown@to.test"})
    queues.publish(queues.name, b"crash", {"to": "crash@to.test"})
    queues.publish(queues.name, b"good")

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: window.log.count(f"went to '{queues.name}.failed'") == 4)

    failed = queues.take_all(f"{queues.name}.failed")
    assert [body for _, body in failed] == [b"malformed", b"\xff", b"unknown", b"crash"]
    assert (failed[0][0].message_id, failed[0][0].expiration) == ("kept", None)
    assert failed[2][0].headers["mail_error"] == "550 no such user"
    assert [mail.get_payload() for _, mail in office.mails] == ["good\r\n"]
    assert "sent 1 mails, but 4 messages are in the queue" in window.run.stack


def test_each_recipient_has_a_fate_of_their_own_and_none_gets_the_mail_twice(smtp, queues):
    office = smtp(retry_delay="0.05s")
    queues.declare(queues.name)
    queues.publish(queues.name, b"news", {"to": "ann@to.test, busy@to.test", "cc": "unknown@to.test"})

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: len(office.mails) == 2)

    assert [to for to, _ in office.mails] == [["ann@to.test"], ["busy@to.test"]]
    ((properties, _),) = queues.take_all(f"{queues.name}.failed")
    assert properties.headers["mail_recipients"] == ["unknown@to.test"]
    assert queues.depth(f"{queues.name}.deferred") == 0


def test_552_to_a_further_recipient_means_too_many_and_is_tried_again(smtp, queues):
    office = smtp(retry_delay="0.05s")
    queues.declare(queues.name)
    queues.publish(queues.name, b"news", {"to": "ann@to.test, extra@to.test"})
    queues.publish(queues.name, b"more", {"to": "full@to.test"})

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: len(office.mails) == 2)

    assert [to for to, _ in office.mails] == [["ann@to.test"], ["extra@to.test"]]
    assert [body for _, body in queues.take_all(f"{queues.name}.failed")] == [b"more"]


def test_a_refused_data_command_does_not_spoil_the_next_mail(smtp, queues, monkeypatch):
    accept = SMTP.smtp_DATA

    async def data(server, argument):
        greylisted = server.envelope.rcpt_tos == ["new@to.test"]
        await (server.push("451 greylisted") if greylisted else accept(server, argument))

    monkeypatch.setattr(SMTP, "smtp_DATA", data)
    office = smtp()
    queues.declare(queues.name)
    queues.publish(queues.name, b"one", {"to": "new@to.test"})
    queues.publish(queues.name, b"two")

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: office.mails)

    assert window.run.result == {"sent": 1, "deferred": 1, "failed": 0}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"ca_file": None}, "is not trusted"),
        ({"host": "mail..test"}, "`host`: write a host name"),
        ({"host": "127.0.0.1"}, "is not trusted"),
        ({"kind": "plain"}, "offers no encryption"),
        ({"password": "wrong"}, "535"),
        ({"port": free_port()}, "refused"),
    ],
)
def test_a_server_that_cannot_be_used_leaves_the_queue_untouched(smtp, queues, keys, reason):
    smtp(**keys)
    queues.declare(queues.name)
    queues.publish(queues.name, b"waits")

    assert reason in run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=20).reason
    delivery, _, body = queues.channel.basic_get(queues.name, auto_ack=True)
    assert (delivery.redelivered, body) == (False, b"waits")


def test_a_refused_sender_fails_the_run_before_it_empties_the_queue(smtp, queues):
    smtp(sender="banned@from.test")
    queues.declare(queues.name)
    for body in (b"one", b"two"):
        queues.publish(queues.name, body)

    assert "refuses the sender" in run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=20).reason
    assert (queues.depth(queues.name), queues.depth(f"{queues.name}.deferred")) == (1, 1)


@pytest.mark.parametrize(
    ("verdict", "reason", "retry"),
    [
        ("550 5.4.5 Daily user sending limit exceeded", "takes no more mail", True),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", "takes no more mail", True),
        ("550 5.7.60 SMTP; not yours", "refuses the sender", False),
        ("554 5.2.252 SendAsDenied; office may not", "refuses the sender", False),
    ],
)
def test_a_refusal_of_the_account_after_the_content_ends_the_attempt_and_fails_no_mail(
    smtp, queues, verdict, reason, retry
):
    smtp().verdict = verdict
    queues.declare(queues.name)
    for _ in range(3):
        queues.publish(queues.name, b"waits")

    run = run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=20)

    assert reason in run.reason and run.retry == retry
    assert (queues.depth(queues.name), queues.depth(f"{queues.name}.deferred")) == (2, 1)


def test_a_server_that_refuses_every_mail_in_words_of_its_own_does_not_empty_the_queue(smtp, queues):
    smtp().verdict = "554 5.7.1 only ten messages a day"
    queues.declare(queues.name)
    for _ in range(8):
        queues.publish(queues.name, b"mail")

    assert "refused 5 mails in a row" in run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=20).reason
    assert (queues.depth(queues.name), queues.depth(f"{queues.name}.failed")) == (3, 5)


@pytest.mark.parametrize(("job", "table"), [(outbound, Outbound), (inbound, Inbound)])
def test_a_closing_window_is_not_killed_before_it_gives_up_on_a_stalled_server(job, table):
    """Killed, it would count as a success."""
    assert job.spec.stop_grace > table.model_fields["timeout"].default.total_seconds()


def test_a_window_fails_if_it_could_send_nothing_or_its_earlier_attempt_failed_a_mail(smtp, queues):
    smtp().verdict = "451 not now"
    queues.declare(queues.name)
    queues.publish(queues.name, b"mail")
    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: "not now" in window.log)
    assert "no mail could be sent" in window.run.stack

    queues.channel.queue_purge(f"{queues.name}.deferred")
    queues.declare(f"{queues.name}.failed")
    queues.publish(f"{queues.name}.failed", b"mail")
    runs = [run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=0.01, attempt=n) for n in (1, 2)]
    assert [run.state for run in runs] == ["succeeded", "failed"]


@pytest.fixture
def provider(certificates):
    """An OAuth provider whose tokens are due for renewal at once. `table` is the `oauth` table for it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            server.forms.append(form)
            number = len(server.forms)
            grant = {"access_token": f"{form['client_id']}-{number}", "expires_in": 0, "refresh_token": f"r{number}"}
            known = form["client_secret"] == "hunter2"
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps(grant if known else {"error": "invalid_client"}).encode())

        def log_message(self, *_):
            pass

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificates.server_certificate, certificates.server_key)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket, server.forms = context.wrap_socket(server.socket, server_side=True), []
        server.table = {"token_url": f"https://localhost:{server.server_port}/token", "client_id": "access"}
        server.table |= {"client_secret": "secret:mail", "scope": "mail", "ca_file": str(certificates.authority)}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("keys", "grant", "refresh_tokens"),
    [({}, "client_credentials", [None, None, None]), ({"refresh_token": "r0"}, "refresh_token", ["r0", "r1", "r2"])],
)
def test_mail_is_sent_with_an_access_token_that_is_renewed(smtp, queues, provider, keys, grant, refresh_tokens):
    office = smtp(password=None, oauth=provider.table | keys)
    queues.declare(queues.name)
    for body in (b"one", b"two"):
        queues.publish(queues.name, body)

    with Running(outbound, "out", secrets=SECRETS) as window:
        window.until(lambda: len(office.mails) == 2)

    assert office.tokens == ["access-1", "access-2", "access-3"]
    assert {(form["grant_type"], form["scope"]) for form in provider.forms} == {(grant, "mail")}
    assert [form.get("refresh_token") for form in provider.forms] == refresh_tokens


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"client_secret": "expired"}, "refused: invalid_client"),
        ({"client_id": "another"}, "535"),
        ({"token_url": "http://localhost/token"}, "must begin with https://"),
    ],
)
def test_a_login_that_oauth_does_not_grant_fails_the_run(smtp, queues, provider, keys, reason):
    smtp(password=None, oauth=provider.table | keys)
    queues.declare(queues.name)
    assert reason in run_job(outbound, {"name": "out"}, secrets=SECRETS, max_runtime=20).reason


@pytest.fixture(scope="module")
def imap_port(certificates):
    with imap_server(certificates) as port:
        yield port


class Mailbox:
    def __init__(self, client, name):
        self.client, self.name = client, name
        client.create(name)
        client.select(name)

    def add(self, content, flags=None):
        assert self.client.append(self.name, flags, None, content)[0] == "OK"

    def count(self, criterion):
        self.client.noop()
        return len(self.client.search(None, criterion)[1][0].split())


@pytest.fixture
def imap(monkeypatch, tmp_path, certificates, queues, imap_port):
    """Makes a mailbox, and configures the bridge `in` for it."""

    def start(**keys):
        table = {"host": "localhost", "port": imap_port, "ca_file": str(certificates.authority), "queue": queues.name}
        table |= LOGIN | {"mailbox": queues.name, "interval": "0.05s"} | keys
        configure(monkeypatch, tmp_path, {"mail-inbound": {"in": {k: v for k, v in table.items() if v}}})
        return Mailbox(client, queues.name)

    with imaplib.IMAP4("localhost", imap_port, timeout=30) as client:
        client.starttls(ssl.create_default_context(cafile=certificates.authority))
        client.login("ada", "hunter2")
        yield start


def test_unread_mail_comes_in_whole_and_once_and_an_oversized_one_stays(imap, queues):
    mailbox = imap(max_bytes=1000)
    queues.declare(queues.name)
    first = b"From: ann@from.test\r\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\nMessage-ID: <1@from.test>\r\n\r\nHi\r\n"
    mailbox.add(b"Subject: read\r\n\r\n", r"\Seen")
    mailbox.add(b"Subject: large\r\n\r\n" + b"x" * 1000)
    mailbox.add(first)

    with Running(inbound, "in", secrets=SECRETS) as window:
        window.until(lambda: queues.depth(queues.name) == 1)
        mailbox.add(b"Subject: later\r\n\r\n")
        window.until(lambda: queues.depth(queues.name) == 2)

    (properties, body), _ = queues.take_all(queues.name)
    assert (body, properties.message_id, properties.delivery_mode) == (first, "<1@from.test>", 2)
    assert properties.headers == {"mail_from": "ann@from.test", "mail_subject": "Grüße"}
    assert "received 2 mails, but 1 stay unread" in window.run.stack
    assert mailbox.count("UNSEEN") == 1


def test_a_mailbox_is_opened_again_before_its_access_token_expires(imap, queues, provider, monkeypatch):
    logins = []

    def authenticate(client, mechanism, respond):  # pymap has no XOAUTH2
        logins.append((mechanism, respond(b"")))
        return client.login("ada", "hunter2")

    mailbox = imap(password=None, oauth=provider.table)
    monkeypatch.setattr(imaplib.IMAP4, "authenticate", authenticate)
    queues.declare(queues.name)
    for subject in (b"one", b"two"):
        mailbox.add(b"Subject: %s\r\n\r\n" % subject)

    with Running(inbound, "in", secrets=SECRETS) as window:
        window.until(lambda: queues.depth(queues.name) == 2)

    assert logins[:2] == [("XOAUTH2", f"user=ada\x01auth=Bearer access-{n}\x01\x01") for n in (1, 2)]
    assert window.run.result == {"received": 2, "left": 0}


def test_delete_removes_only_what_was_carried(imap, queues):
    mailbox = imap(delete=True)
    queues.declare(queues.name)
    mailbox.add(b"Subject: in the bin of another client\r\n\r\n", r"\Deleted")
    mailbox.add(b"Subject: new\r\n\r\n")

    with Running(inbound, "in", secrets=SECRETS) as window:
        window.until(lambda: queues.depth(queues.name) == 1)

    assert (mailbox.count("ALL"), mailbox.count("UNSEEN"), window.run.result["received"]) == (1, 1, 1)


def test_a_window_fails_if_the_server_keeps_what_it_was_to_delete(imap, queues, monkeypatch):
    imap(delete=True).add(b"Subject: stays\r\n\r\n")
    queues.declare(queues.name)
    monkeypatch.setattr(IMAPClient, "uid_expunge", Mock())  # as Dovecot treats a login without that right

    with Running(inbound, "in", secrets=SECRETS) as window:
        window.until(lambda: queues.depth(queues.name) == 1)

    assert f"kept 1 of them in '{queues.name}'" in window.run.stack


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({}, "it is full"),
        ({"queue": "missing"}, "no queue 'missing'"),
        ({"mailbox": "missing"}, "correct `mailbox`"),
        ({"ca_file": None}, "is not trusted"),
        ({"password": "wrong"}, "the login"),
    ],
)
def test_mail_that_was_not_confirmed_stays_unread(imap, queues, keys, reason):
    mailbox = imap(delete=True, **keys)
    queues.declare(queues.name, max_length=0, overflow="reject-publish")
    mailbox.add(b"Subject: waits\r\n\r\n")

    assert reason in run_job(inbound, {"name": "in"}, secrets=SECRETS, max_runtime=20).reason
    assert mailbox.count("UNSEEN") == 1


@pytest.mark.parametrize("answer", [IMAPClient.ReadOnlyError("not writable"), {b"PERMANENTFLAGS": (rb"\Flagged",)}])
def test_a_mailbox_that_cannot_mark_mail_as_read_is_refused(imap, queues, monkeypatch, answer):
    imap()
    queues.declare(queues.name)
    monkeypatch.setattr(IMAPClient, "select_folder", Mock(side_effect=[answer]))

    run = run_job(inbound, {"name": "in"}, secrets=SECRETS, max_runtime=20)

    assert "correct `mailbox`" in run.reason and not run.retry


def test_a_missing_extra_is_named_with_its_install_command(imap, queues, monkeypatch):
    imap()
    queues.declare(queues.name)
    monkeypatch.setitem(sys.modules, "imapclient", None)

    assert "pip install" in run_job(inbound, {"name": "in"}, secrets=SECRETS, max_runtime=20).reason
