"""Lets a command call the console as its administrator, by showing that it can read the home.

Such a token is stored nowhere and lasts a minute.
"""

import hmac
import time

from deployments.home import Home

_PREFIX = "kwl"
_SECONDS = 60


def issue(home: Home) -> str:
    return _token(home, str(int(time.time()) + _SECONDS))


def is_valid(home: Home, token: str) -> bool:
    ends = token.removeprefix(f"{_PREFIX}-").partition("-")[0]
    is_signed = hmac.compare_digest(token.encode(), _token(home, ends).encode())
    return is_signed and time.time() < int(ends)


def _token(home: Home, ends: str) -> str:
    return f"{_PREFIX}-{ends}-{home.password(f'local token until {ends}')}"
