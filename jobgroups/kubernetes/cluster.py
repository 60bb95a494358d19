"""The few calls to Kubernetes' API that running a Job takes. Objects are plain JSON, so no field is lost on the way."""

import json
import os
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import yaml

from ...broker.address import certificate_advice
from ...config.extras import how_to_install
from ...workers import Fail

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

Object = dict[str, Any]

_TIMEOUT_SECONDS = 10.0
_LOG_BYTES = 4 * 2**20  # as much as a run's log keeps
_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ClusterError(Exception):
    """The API server did not answer, or answered with an error. `status` is None in the first case."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        # A conflict is a Job that another attempt has just made or deleted.
        return self.status in (None, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS) or (self.status or 0) >= 500


class Cluster:
    """One namespace of one cluster. Use it in a `with` statement."""

    def __init__(self, kubeconfig: Path | None, context: str | None, namespace: str | None) -> None:
        self._client, usual_namespace = _connect(kubeconfig, context)
        self.namespace = namespace or usual_namespace
        self._jobs = f"/apis/batch/v1/namespaces/{self.namespace}/jobs"
        self._pods = f"/api/v1/namespaces/{self.namespace}/pods"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def find_job(self, name: str) -> Object | None:
        try:
            job: Object = json.loads(self._request("GET", f"{self._jobs}/{name}"))
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None
        return job

    def create_job(self, job: Object) -> Object:
        # Otherwise a misspelt field would be dropped, and the pod would run without it.
        created: Object = json.loads(self._request("POST", self._jobs, job, fieldValidation="Strict"))
        return created

    def patch_job(self, name: str, patch: Object) -> None:
        self._request("PATCH", f"{self._jobs}/{name}", patch)

    def delete_job(self, job: Object) -> None:
        """The Job stays in sight until its pods have gone."""
        options = {"propagationPolicy": "Foreground", "preconditions": {"uid": job["metadata"]["uid"]}}
        self._request("DELETE", f"{self._jobs}/{job['metadata']['name']}", options)

    def pods_of(self, job: Object) -> list[Object]:
        selector = _selector_text(job["spec"]["selector"])
        pods: list[Object] = json.loads(self._request("GET", self._pods, labelSelector=selector))["items"]
        return pods

    def log_lines(self, pod: str, container: str, seconds: int | None) -> list[str]:
        """The lines of the last so many seconds, or all of them. Each begins with its time and a space."""
        query: Object = {"container": container, "timestamps": "true", "limitBytes": _LOG_BYTES}
        if seconds:
            query["sinceSeconds"] = seconds
        text = self._request("GET", f"{self._pods}/{pod}/log", **query)
        return [line for line in text.split("\n") if line]

    def _request(self, method: str, path: str, body: Object | None = None, **query: object) -> str:
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError

        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json, */*", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _TIMEOUT_SECONDS)
            text: str = response.read().decode(errors="replace")
        except (ApiException, HTTPError) as error:
            cause = " ".join(str(getattr(error, "reason", None) or error).split())
            place = self._client.configuration.host
            raise ClusterError(f"cannot reach Kubernetes at {place}: {cause}{certificate_advice(cause)}") from None
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise ClusterError(f"Kubernetes answered {response.status}: {_message_in(text):.600}", response.status)
        return text


def _selector_text(selector: Object) -> str:
    """A label selector as a query writes it. A Job with `manualSelector` may have any kind."""
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", []):
        terms.append(forms[each["operator"]].format(each["key"], ",".join(each.get("values", []))))
    return ",".join(terms)


def _message_in(text: str) -> str:
    """That of a Status object. A proxy may answer with anything."""
    try:
        return str(json.loads(text)["message"])
    except (ValueError, LookupError, TypeError):
        return " ".join(text.split())


def _connect(kubeconfig: Path | None, context: str | None) -> tuple["ApiClient", str]:
    """A client, and the namespace that its login works in by default. It looks where kubectl would."""
    try:
        from kubernetes import client, config
    except ImportError:
        command = how_to_install("kubernetes")
        raise Fail(f"this job needs the `kubernetes` extra; on this worker, run: {command}") from None

    files = str(kubeconfig or os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser())
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or context)
    settings = client.Configuration(retries=False)
    try:
        if in_pod and not any(Path(file).exists() for file in files.split(os.pathsep)):
            config.load_incluster_config(settings)
            namespace = _ACCOUNT_NAMESPACE.read_text().strip()
        else:
            config.load_kube_config(files, context, settings, persist_config=False)
            contexts, current = config.list_kube_config_contexts(files)
            chosen = next((each for each in contexts if each["name"] == context), current)
            namespace = chosen["context"].get("namespace") or "default"
    except (config.ConfigException, OSError, yaml.YAMLError) as error:
        cause = "it is not valid YAML" if isinstance(error, yaml.YAMLError) else error  # its text may quote a token
        raise Fail(
            f"cannot log in to Kubernetes with {files}: {cause}; correct `kubeconfig` and `context` in the worker's "
            "configuration, or run the worker in a pod with a service account"
        ) from None
    return client.ApiClient(settings), namespace
