"""A region's way into its cluster, and what to tell people when it fails."""

import functools
import os
import ssl

import httpx2
import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from lightkube import ApiError, Client, ConfigError, KubeConfig
from lightkube.config import client_adapter

from deployments.models import Region
from deployments.runtimes.kubernetes.kubeconfig import Credentials

FIELD_MANAGER = "keepwarm"
# All that `client_of`, or a call of its client, raises when the fault is not Keepwarm's.
CLUSTER_ERRORS = (httpx2.HTTPError, ConfigError, msgspec.DecodeError)

_TIMEOUT = httpx2.Timeout(10, connect=5)


def is_in_cluster(region: Region) -> bool:
    return region.is_cluster and not region.encrypted_kubeconfig


def runs_in_a_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def set_credentials(region: Region, credentials: Credentials | None) -> None:
    """None stands for the account of the console's own pod. Does not save the region."""
    encrypted = _cipher().encrypt(msgspec.json.encode(credentials)) if credentials else b""
    region.encrypted_kubeconfig = encrypted.decode()


def client_of(region: Region) -> Client:
    """Shared among threads, so do not close it. It has no namespace of use: always name one."""
    return _client(region.encrypted_kubeconfig, os.getpid())


def plain_client_of(region: Region) -> httpx2.Client:
    """For the paths that are no resource. Close it."""
    parameters = client_adapter.ConnectionParams(timeout=_TIMEOUT, trust_env=False)
    return client_adapter.Client(client_of(region).config, parameters)


def server_of(region: Region) -> str | None:
    try:
        return _config(region.encrypted_kubeconfig).clusters["default"].server
    except ConfigError:
        return None


def is_another_cluster(region: Region, credentials: Credentials) -> bool:
    """A cluster may move, or renew its authority, but hardly both at once."""
    try:
        known = _config(region.encrypted_kubeconfig).clusters["default"]
    except ConfigError:
        return False
    has_same_authority = (
        credentials.authority and credentials.authority == known.certificate_auth_data
    )
    return credentials.server != known.server and not has_same_authority


def trouble_in(error: Exception) -> str:
    """One of CLUSTER_ERRORS, as a sentence."""
    match error:
        case ConfigError():
            return str(error)
        case ApiError() if error.response.status_code == 401:
            return "The cluster does not accept the region's credentials. They may have expired."
        case ApiError() if error.status.kind == "Status":
            return f"The cluster refused: {str(error.status.message)[:500].rstrip('.')}."
        case ApiError():
            return f"The cluster's API answers with status {error.response.status_code}."
        case httpx2.TimeoutException():
            return "The cluster's API does not answer in time."
        case msgspec.DecodeError():
            return "What answers at the cluster's address is not Kubernetes."
    if distrust := certificate_fault(error):
        return f"The cluster's certificate is not trusted: {distrust}."
    return f"The cluster's API cannot be reached: {str(error).rstrip('.')}."


def certificate_fault(error: BaseException | None) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return certificate_fault(error.__cause__ or error.__context__) if error else None


@functools.lru_cache(maxsize=64)
def _client(encrypted: str, process: int) -> Client:
    """One for each `process`, since a forked worker must not share its parent's connections."""
    return Client(
        _config(encrypted), timeout=_TIMEOUT, field_manager=FIELD_MANAGER, trust_env=False
    )


def _config(encrypted: str) -> KubeConfig:
    if not encrypted:
        try:
            return KubeConfig.from_service_account()
        except ConfigError, KeyError:
            raise ConfigError(
                "The console runs in no cluster, or its pod has no service account. "
                "Give the region a kubeconfig."
            ) from None
    try:
        return msgspec.json.decode(_cipher().decrypt(encrypted), type=Credentials).as_config()
    except InvalidToken:
        raise ConfigError(
            "The region's kubeconfig was encrypted with another secret key. Give it again."
        ) from None


def _cipher() -> Fernet:
    return settings.HOME.cipher("kubeconfigs")
