"""Redis has no password for the bus between a cluster's shards, so they prove themselves by TLS."""

import hmac
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "shard")])
_NO_EXPIRY = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # as RFC 5280 spells it


def bus_credentials(password: str) -> bytes:
    """A key and its own certificate, as PEM. One password always gives the same bytes."""
    key = Ed25519PrivateKey.from_private_bytes(hmac.digest(password.encode(), b"bus", "sha256"))
    certificate = x509.CertificateBuilder(
        issuer_name=_NAME,
        subject_name=_NAME,
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
        not_valid_after=_NO_EXPIRY,
    ).sign(key, None)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)


def bus_settings(port: int, credentials_path: str) -> dict[str, object]:
    """`port` is the clients', which stays plain. The bus admits only the holders of that file."""
    return {
        "tls-cluster": "yes",
        "cluster-port": port + 10_000,
        **dict.fromkeys(("tls-key-file", "tls-cert-file", "tls-ca-cert-file"), credentials_path),
    }
