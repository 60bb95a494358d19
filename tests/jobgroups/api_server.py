"""A stand-in for Kubernetes' API server, on loopback. The tests play the Job controller and the kubelet.

Every object that it takes or gives must fit the models that the official client generates from the OpenAPI document.
"""

import copy
import json
import re
import ssl
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml
from kubernetes.client import V1DeleteOptions, V1Job, V1PodList, V1Status

TOKEN = "token-of-the-worker"
ROUTE = re.compile(r"(?:/apis/batch/v1(?=.*/jobs)|/api/v1(?=.*/pods))/namespaces/([^/]+)/(\w+)(?:/([^/]+))?(/log)?")
NOW = "2027-03-01T01:00:00Z"
OWNER = "batch.kubernetes.io/controller-uid"


def documented_rules():
    """Those of the Role in docs/jobs.md."""
    text = (Path(__file__).parents[2] / "docs/jobs.md").read_text()
    return yaml.safe_load("\n".join(re.findall(r"- { apiGroups: .*", text)))


def write_kubeconfig(folder, url, certificates, **tokens):
    """With a context for each user, of which the first is current. Gives its path."""
    first = next(iter(tokens))
    config = {
        "current-context": first,
        "clusters": [{"name": "c", "cluster": {"server": url, "certificate-authority": str(certificates.authority)}}],
        "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
        "contexts": [{"name": n, "context": {"cluster": "c", "user": n, "namespace": "usual"}} for n in tokens],
    }
    (path := folder / f"{first}.kubeconfig").write_text(json.dumps(config))
    return str(path)


class Refusal(Exception):
    pass


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    return (old or {}) | {key: merged((old or {}).get(key), value) for key, value in patch.items()}


class ApiServer(ThreadingHTTPServer):
    def __init__(self, certificates):
        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificates.server_certificate, certificates.server_key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://localhost:{self.server_port}"
        self.rights = {(*rule["resources"], verb) for rule in documented_rules() for verb in rule["verbs"]}
        self.jobs, self.pods, self.logs = {}, {}, {}
        self.created, self.requests, self.faults = [], 0, []
        self.outage = False
        self.lose_next_answer_to = None
        self.lock = threading.RLock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def job(self):
        [job] = self.jobs.values()
        return job

    def set_pod(self, name, state, *lines):
        with self.lock:
            status = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": state}
            metadata = {"name": name, "creationTimestamp": NOW, "labels": {OWNER: self.job["metadata"]["uid"]}}
            self.pods[name] = {"metadata": metadata, "status": {"containerStatuses": [status]}}
            self.logs.setdefault(name, []).extend((time.time(), line) for line in lines)

    def finish(self, kind, **condition):
        with self.lock:
            self.job["status"] = {"conditions": [{"type": kind, "status": "True", **condition}]}
            self.job["status"] |= {"completionTime": NOW} if kind == "Complete" else {}

    def answer(self, method, path, query, headers, body):
        namespace, resource, name, log = ROUTE.fullmatch(path).groups()
        verb = {"GET": "get" if name else "list", "POST": "create"}.get(method, method.lower())
        if self.outage:
            raise Refusal(503, "etcd is unavailable")
        if headers["Authorization"] != f"Bearer {TOKEN}":
            raise Refusal(401, "Unauthorized")
        if (resource + (log or ""), verb) not in self.rights:
            raise Refusal(403, f'User "worker" cannot {verb} resource "{resource}{log or ""}"')
        if log:
            return self.log(name, query)
        if resource == "pods":
            label, _, value = query["labelSelector"].partition("=")
            pods = {"items": [pod for pod in self.pods.values() if pod["metadata"]["labels"].get(label) == value]}
            V1PodList.model_validate(copy.deepcopy(pods))
            return pods
        if verb == "create":
            return self.create(namespace, body)
        if not (job := self.jobs.get((namespace, name))):
            raise Refusal(404, f'jobs.batch "{name}" not found')
        if verb == "patch":
            assert headers["Content-Type"] == "application/merge-patch+json"
            assert body["spec"].keys() <= {"activeDeadlineSeconds", "ttlSecondsAfterFinished"}  # the rest is immutable
            job = self.jobs[namespace, name] = merged(job, body)
        elif verb == "delete":
            assert V1DeleteOptions.model_validate(body).preconditions.uid == job["metadata"]["uid"]
            job["metadata"]["deletionTimestamp"] = NOW
        elif "deletionTimestamp" in job["metadata"]:  # its pods have gone by the next look
            del self.jobs[namespace, name]
        V1Job.model_validate(copy.deepcopy(job))
        return job

    def create(self, namespace, job):
        name = job["metadata"]["name"]
        try:
            V1Job.model_validate(copy.deepcopy(job))
        except ValueError as error:
            raise Refusal(400, f"strict decoding error: {error}") from None
        assert re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name)
        if (namespace, name) in self.jobs:
            raise Refusal(409, f'jobs.batch "{name}" already exists')
        self.created.append(job)
        uid = str(uuid.uuid4())
        filled_in = {"metadata": {"uid": uid}, "spec": {"selector": {"matchLabels": {OWNER: uid}}}, "status": {}}
        self.jobs[namespace, name] = merged(job, filled_in)
        return self.jobs[namespace, name]

    def log(self, pod, query):
        assert query.keys() <= {"container", "timestamps", "limitBytes", "sinceSeconds"}
        assert (query["container"], query["timestamps"]) == ("main", "true")
        since = time.time() - int(query.get("sinceSeconds", 10**9))
        lines = [(datetime.fromtimestamp(at, UTC), line) for at, line in self.logs[pod] if at >= since]
        return "".join(f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z {line}\n" for at, line in lines)


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        url, server = urlsplit(self.path), self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        with server.lock:
            try:
                code = 201 if self.command == "POST" else 200
                answer = server.answer(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
            except Refusal as refusal:
                code, message = refusal.args
                answer = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}
                V1Status.model_validate(dict(answer))
            except Exception as fault:
                server.faults.append(fault)
                raise
            content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
            server.requests += 1
            if server.lose_next_answer_to == self.command:
                server.lose_next_answer_to = None
                return
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def log_message(self, *_):
        pass
