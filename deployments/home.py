"""A home: the folder of one Keepwarm install, with its own secret and loopback range."""

import base64
import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path

import msgspec
from cryptography.fernet import Fernet
from filelock import FileLock

from deployments.disk import write_private
from deployments.versions import read_versioned

BROKER_PORT, SUPERVISOR_PORT = 18090, 18091

IDENTITY_FILE, DATABASE_FILE = "home.json", "keepwarm.sqlite3"
_VERSION = 1


class _Identity(msgspec.Struct):
    secret_key: str
    network: str
    version: int = _VERSION


@dataclass(frozen=True)
class Home:
    path: Path
    secret_key: str = field(repr=False)
    network: IPv4Network
    has_folder: bool = True

    @classmethod
    def of_key(cls, path: Path, secret_key: str) -> Home:
        """For a console whose parts run apart. Nothing is kept at `path`, or run at `network`."""
        return cls(path, secret_key, IPv4Network("127.0.0.0/22"), has_folder=False)

    @classmethod
    def open(cls, path: Path) -> Home:
        file = path / IDENTITY_FILE
        if not file.exists():
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path / "home.lock"):
                if not file.exists():
                    identity = _Identity(secrets.token_urlsafe(48), _random_network())
                    write_private(file, msgspec.json.encode(identity))
        identity = read_versioned(file, _Identity, _VERSION)
        return cls(path, identity.secret_key, IPv4Network(identity.network))

    @classmethod
    def holding(cls, folder: Path) -> Home:
        return cls.open(next(path for path in folder.parents if (path / IDENTITY_FILE).exists()))

    @property
    def control_address(self) -> str:
        """Where the broker and the supervisor listen. No vSwitch hands it out."""
        return str(self.network[1])

    @property
    def broker_url(self) -> str:
        return f"redis://:{self.password('broker')}@{self.control_address}:{BROKER_PORT}/0"

    def password(self, purpose: str) -> str:
        return hmac.new(self.secret_key.encode(), purpose.encode(), hashlib.sha256).hexdigest()

    def encryption_key(self, purpose: str) -> str:
        """In the form that Fernet takes."""
        key = bytes.fromhex(self.password(f"encryption of {purpose}"))
        return base64.urlsafe_b64encode(key).decode()

    def cipher(self, purpose: str) -> Fernet:
        return Fernet(self.encryption_key(purpose))


def _random_network() -> str:
    # One of 15,000 ranges, clear of 127.0.x.x where resolvers and other programs listen.
    return f"127.{16 + secrets.randbelow(239)}.{4 * secrets.randbelow(64)}.0/22"
