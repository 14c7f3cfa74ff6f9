"""Reads a pasted kubeconfig. Only a server, certificates and a token are ever taken from it.

No message here may quote the file, which is a secret.
"""

import base64
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2
from lightkube import KubeConfig
from lightkube.config.client_adapter import verify_cluster
from lightkube.config.models import Cluster, User
from pydantic import TypeAdapter, ValidationError

from deployments.errors import Refused
from deployments.runtimes.kubernetes.syntax import Namespace
from deployments.spec_files import read_yaml

_ACCOUNT = "Make a service account instead, and give its kubeconfig."
_RUNS = f"runs a command on the console's host, as those of EKS and GKE do. {_ACCOUNT}"
_READS = (
    "reads a file on the console's host. Write the file's content into it with "
    "`kubectl config view --flatten --minify`, or make a service account instead."
)
_WHY_NOT = {
    "exec": _RUNS,
    "auth-provider": _RUNS,
    "tokenFile": f"reads a file on the console's host. {_ACCOUNT}",
    "certificate-authority": _READS,
    "client-certificate": _READS,
    "client-key": _READS,
    "proxy-url": "sends its requests through a proxy. Give a server that the console can reach.",
    "tls-server-name": "expects a certificate for another name. Give that name as the server.",
    "insecure-skip-tls-verify": (
        "would send its credentials to anyone who answers. Give certificate-authority-data instead."
    ),
    **dict.fromkeys(("username", "password"), f"signs in with a password. {_ACCOUNT}"),
    **dict.fromkeys(
        ("as", "as-uid", "as-groups", "as-user-extra"), f"acts as another user. {_ACCOUNT}"
    ),
}
_HARMLESS = {"extensions", "disable-compression"}


@dataclass(frozen=True)
class Credentials:
    server: str
    namespace: str = ""
    authority: str | None = None  # this and the next two are PEM in base64, as a kubeconfig has it
    certificate: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    def as_config(self) -> KubeConfig:
        return KubeConfig.from_one(cluster=self._cluster, user=self._user)

    def require_loadable(self) -> None:
        try:
            verify_cluster(self._cluster, self._user, lambda path: path, trust_env=False)
        except ssl.SSLError:
            raise _refused(
                "Its certificates are damaged, or the key is not the certificate's. Copy it again."
            ) from None

    @property
    def _cluster(self) -> Cluster:
        return Cluster(server=self.server, certificate_auth_data=self.authority)

    @property
    def _user(self) -> User:
        return User(token=self.token, client_cert_data=self.certificate, client_key_data=self.key)


def read_kubeconfig(text: str) -> Credentials:
    """Of its current context."""
    document = _document(text)
    context = _entry(document, "context", document.get("current-context"))
    cluster = _only(
        _entry(document, "cluster", context.get("cluster")), "server", "certificate-authority-data"
    )
    user = _only(
        _entry(document, "user", context.get("user")),
        *("token", "client-certificate-data", "client-key-data"),
    )
    credentials = Credentials(
        server=_server(cluster.get("server", "")),
        namespace=_namespace(context.get("namespace")),
        authority=_pem(cluster, "certificate-authority-data"),
        certificate=_pem(user, "client-certificate-data"),
        key=_pem(user, "client-key-data"),
        token=user.get("token"),
    )
    if bool(credentials.certificate) != bool(credentials.key):
        raise _refused("A client certificate and its key go together, and this has only one.")
    if not (credentials.token or credentials.key):
        raise _refused(f"Its user has no token and no client certificate. {_ACCOUNT}")
    # The HTTP client would quote, in its error, a token that no header can hold.
    if credentials.token and not re.fullmatch(r"[!-~]+", credentials.token):
        raise _refused("Its token is damaged: a token is one word. Copy it again.")
    credentials.require_loadable()
    return credentials


def _document(text: str) -> Mapping[str, Any]:
    try:
        document = read_yaml(text.encode(errors="replace"))
    except Refused as refusal:
        line = re.match(r"Line \d+", str(refusal))
        place = f" ({line[0].lower()})" if line else ""
        raise _refused(f"This cannot be read as one YAML document{place}. Copy it again.") from None
    if not isinstance(document, Mapping) or "clusters" not in document:
        raise _refused("This is no kubeconfig. Give the file's content, not its path.")
    return document


def _entry(document: Mapping[str, Any], kind: str, name: object) -> Mapping[str, Any]:
    """The one of that name, or if none is named, the only one."""
    listed = document.get(f"{kind}s")
    found = [
        entry.get(kind)
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, Mapping) and (not name or entry.get("name") == name)
    ]
    if len(found) != 1 or not isinstance(found[0], Mapping):
        raise _refused(
            f"It does not say which {kind} to use. Choose the context with kubectl, and give the "
            "output of `kubectl config view --flatten --minify`."
        )
    return found[0]


def _only(entry: Mapping[str, Any], *wanted: str) -> dict[str, str]:
    given = {key: value for key, value in entry.items() if value and key not in _HARMLESS}
    for key, why in _WHY_NOT.items():
        if key in given:
            raise _refused(f"This kubeconfig has {key}, so it {why}")
    if given.keys() - wanted or not all(isinstance(value, str) for value in given.values()):
        raise _refused(f"Beside {wanted[0]}, this has fields that Keepwarm cannot use. {_ACCOUNT}")
    if {"REDACTED", "DATA+OMITTED"} & set(given.values()):
        raise _refused("Its secrets are left out. Add --flatten to `kubectl config view --minify`.")
    return {key: value.strip() for key, value in given.items()}


def _server(text: str) -> str:
    try:
        url, parts = httpx2.URL(text), urlsplit(text)
        is_plain = url.host and parts.port != 0 and not (url.userinfo or url.query or url.fragment)
        url.host.encode("idna")  # as the resolver will, with an error that no caller expects
    except httpx2.InvalidURL, ValueError:
        is_plain = False
    if not is_plain or url.scheme != "https":
        raise _refused("Its server must be an address such as https://cluster.example.com:6443.")
    return str(url)


def _namespace(name: object) -> str:
    try:
        return TypeAdapter(Namespace).validate_python(name) if name else ""
    except ValidationError:
        raise _refused("Its context's namespace is no name that Kubernetes takes.") from None


def _pem(entry: Mapping[str, str], key: str) -> str | None:
    if not (text := entry.get(key)):
        return None
    try:
        pem = base64.b64decode(text)
    except ValueError:
        pem = b""
    if b"-----BEGIN" not in pem:
        raise _refused(f"Its {key} is damaged. Copy it again.")
    if b"ENCRYPTED" in pem:  # OpenSSL would ask for the password at the console's terminal
        raise _refused(f"Its {key} needs a password. {_ACCOUNT}")
    return text


def _refused(message: str) -> Refused:
    return Refused.field("kubeconfig", message)
