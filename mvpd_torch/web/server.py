"""Listening: on this computer alone, or elsewhere under TLS."""

import os
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI

from mvpd_torch.errors import MvpdError
from mvpd_torch.web.guard import is_loopback, is_wildcard


@dataclass(frozen=True)
class Listener:
    """It holds its port from the start, so that a port in use is reported before any slow work."""

    socket: socket.socket
    host: str
    cert: Path | None
    key: Path | None

    def address(self, token: str) -> str:
        name = socket.gethostname() if is_wildcard(self.host) else f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.cert else 'http'}://{name}:{self.socket.getsockname()[1]}/?token={quote(token, '')}"

    def server(self, app: FastAPI) -> uvicorn.Server:
        """Run it with `run([listener.socket])`."""
        config = uvicorn.Config(
            app,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=5,
            ssl_certfile=self.cert,
            ssl_keyfile=self.key,
        )
        return uvicorn.Server(config)


def listen(host: str, port: int, cert: Path | None = None, key: Path | None = None) -> Listener:
    if bool(cert) != bool(key):
        raise MvpdError("--cert and --key go together; give both")
    if not (cert or is_loopback(host)):
        raise MvpdError(f"--host {host} would send patients' data over the network unencrypted; add --cert and --key")
    if not 0 <= port <= 65535:
        raise MvpdError(f"--port {port} is not valid: give a number up to 65535, or 0 for any free port")
    try:
        if cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError as error:
        raise MvpdError(
            f"--cert {cert} and --key {key} cannot be used ({error.strerror}); give a certificate and its key in PEM "
            "form, with no passphrase"
        ) from None
    try:
        opened = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such address"
        raise MvpdError(
            f"cannot listen on {host}, port {port} ({cause}); if `mvpd serve` is running already, use that one, or "
            "else choose another --port or --host"
        ) from None
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an acknowledgement
    return Listener(opened, host, cert, key)
