"""Who is asking: a reviewer, or a visitor."""

import getpass
import hmac
import os
import secrets
import time
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import Request

from ade_core.errors import UserError
from storage.reviews import reviewer_name

COOKIE = "ade_reviewer"
SIGNED_IN_SECONDS = 30 * 24 * 3600
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SHORTEST_PASSWORD = 12
_MOST_FAILURES, _FAILURE_SECONDS = 10, 60


def from_own_page(request: Request) -> bool:
    """Another site's page can make a browser send requests here, with the reviewer's cookies."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


def _from_this_machine(request: Request) -> bool:
    """Not through a proxy, and not by another name that was made to point here."""
    host = urlsplit(f"//{request.headers.get('host', '')}").hostname
    return host in LOOPBACK and not {"x-forwarded-for", "forwarded"} & set(request.headers)


@dataclass
class Access:
    """On a Space, reviewers are on a list. Elsewhere they know the password, or are local."""

    reachable: bool = False
    on_space: bool = False
    password: str = field(default="", repr=False)
    allowed: frozenset[str] = frozenset()
    _secret: str = field(default_factory=secrets.token_hex, repr=False)
    _failures: list[float] = field(default_factory=list)

    @classmethod
    def from_environment(cls, host: str, *, on_space: bool) -> Self:
        password = os.environ.get("ADE_PASSWORD", "")
        if 0 < len(password) < _SHORTEST_PASSWORD:
            raise UserError(
                f"ADE_PASSWORD is too short; use {_SHORTEST_PASSWORD} characters or more."
            )
        names = os.environ.get("ADE_REVIEWERS", "").replace(",", " ").casefold().split()
        return cls(on_space or host not in LOOPBACK, on_space, password, frozenset(names))

    @property
    def is_open(self) -> bool:
        return not self.reachable and not self.password

    @property
    def _signer(self) -> URLSafeTimedSerializer:
        # Where no sign-in is needed the cookie only holds a name, which should outlast a restart.
        return URLSafeTimedSerializer("open" if self.is_open else self._secret)

    def reviewer(self, request: Request) -> str | None:
        if not from_own_page(request):
            return None
        if self.on_space:
            signed_in = request.scope.get("session", {}).get("oauth_info") or {}
            name = str(signed_in.get("userinfo", {}).get("preferred_username", ""))
            fresh = signed_in.get("expires_at", 0) > time.time()
            return name if fresh and name.casefold() in self.allowed else None
        if self.is_open and not _from_this_machine(request):
            return None
        try:
            return str(self._signer.loads(request.cookies.get(COOKIE, ""), SIGNED_IN_SECONDS))
        except BadData:
            return _login_name() if self.is_open else None

    def sign_in(self, name: str, password: str) -> str:
        """Returns the cookie's value."""
        if not self.is_open:
            self._failures = [at for at in self._failures if at > time.time() - _FAILURE_SECONDS]
            if len(self._failures) >= _MOST_FAILURES:
                raise UserError("There have been too many wrong passwords; wait a minute.")
            given, right = (p.encode(errors="replace") for p in (password, self.password))
            if self.on_space or not right or not hmac.compare_digest(given, right):
                self._failures.append(time.time())
                raise UserError("That is not the password; try again.")
        return self._signer.dumps(reviewer_name(name))


def _login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        return "reviewer"
