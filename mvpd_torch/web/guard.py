"""What every request must show before anything looks at it: the right host, the right origin, and the token."""

import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from mvpd_torch.web.pages import problem

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
NO_TOKEN = (
    "this needs the server's token. Open the address that `mvpd serve` printed when it last started; a program sends "
    "the header Authorization: Bearer TOKEN"
)


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := address_of(host)) else host.casefold() == "localhost"


def is_wildcard(host: str) -> bool:
    return bool((address := address_of(host)) and address.is_unspecified)


@dataclass(frozen=True, repr=False)
class Guard:
    """A browser shows the token once, in the address, and gets a cookie in its place."""

    token: str
    host: str  # that the server listens on

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._stop(request) or await answer(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _stop(self, request: Request) -> Response | None:
        headers, scheme, reads = request.headers, request.scope["scheme"], request.method in ("GET", "HEAD")
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_own(host):
            return problem(request, 400, "this server does not answer to that name; use the address that it printed")
        if origin not in (None, f"{scheme}://{host}"):
            return problem(request, 403, "pages of other sites may not call this server")
        kind, _, bearer = headers.get("authorization", "").partition(" ")
        if kind.casefold() == "bearer" and _same(bearer.strip().encode("latin-1"), self.token):
            return None
        # Browsers share cookies among a host's ports, so each server names its own, and it is not the token.
        cookie, pass_ = f"mvpd_{request.url.port}", hmac.digest(self.token.encode(), b"cookie", "sha256").hex()
        if reads and request.url.path == "/" and _same(request.query_params.get("token", "").encode(), self.token):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, pass_, secure=scheme == "https", httponly=True, samesite="strict")
            return response
        if not _same(request.cookies.get(cookie, "").encode(), pass_):
            return problem(request, 401, NO_TOKEN, {"WWW-Authenticate": "Bearer"})
        return None if reads or origin else problem(request, 403, "a change must come from this server's own page")

    def _is_own(self, header: str) -> bool:
        """A stranger's name may be made to lead here. A number cannot, so a server on all addresses takes any."""
        try:
            parts = urlsplit(f"//{header}")
            name, _ = parts.hostname or "", parts.port
        except ValueError:
            return False
        if parts.netloc != header or parts.username is not None:
            return False
        if is_wildcard(self.host):
            own = socket.gethostname().casefold()
            return bool(address_of(name)) or name in ("localhost", own, f"{own}.local")
        return name == self.host.casefold() or (is_loopback(self.host) and is_loopback(name))


def _same(given: bytes, secret: str) -> bool:
    return hmac.compare_digest(given, secret.encode())
