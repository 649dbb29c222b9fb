"""HTTP with the user's logins, certificates and proxies, and with retries, as uv and pip have."""

from __future__ import annotations

import re
import ssl
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter
from requests.utils import should_bypass_proxies
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InsecureRequestWarning

from envgen.base.addresses import split_login
from envgen.base.network import Network
from envgen.base.networkfaults import OFFLINE_HINT, PIP_LOGIN_HINT, network_failure
from envgen.errors import ToolError
from envgen.index.logins import Logins

REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
# Two tries of this many seconds report a stalled index within half a minute.
PATIENCE = 10
_LONGEST_WAIT = 60


class Client:
    """For the package indexes, or with `conda` for the conda channel. Threads may share it."""

    def __init__(
        self,
        network: Network,
        indexes: Iterable[tuple[str | None, str]] = (),
        *,
        conda: bool = False,
        patience: int = PATIENCE,
    ) -> None:
        """`indexes` are those beside the user's own, each after its name."""
        self.network, self._patience = network, network.timeout or patience
        self._what = "the conda channel" if conda else "the package index"
        known = [*indexes, *network.addresses, *((None, each) for each in network.logins)]
        if conda:
            known = [(None, network.channel or "")]
        self._logins = Logins(known, uses_keyring=network.uses_keyring and not conda)
        self._session = _Session(self._logins)
        if conda and network.channel_authorization:
            self._session.headers["Authorization"] = network.channel_authorization
        adapter = _Adapter(network, conda)
        self._session.mount("http://", adapter)
        self._session.mount("https://", adapter)

    @contextmanager
    def open(
        self, url: str, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Iterator[requests.Response]:
        """The reply, whatever its status. No reply, or one that is cut off, is a ToolError."""
        if self.network.offline:
            raise ToolError(f"cannot read {self._what} offline", hint=OFFLINE_HINT)
        try:
            sent = self._logins.authorization(url)
            reply = self._send(method, url, headers)
            # Some servers say "not found" to whoever has not logged in.
            if reply.status_code in (*REFUSED, HTTPStatus.NOT_FOUND):
                self._logins.ask_keyring(url)
                if self._logins.authorization(url) != sent:
                    reply.close()
                    reply = self._send(method, url, headers)
            with reply:
                yield reply
        except requests.RequestException as error:
            said = f"{split_login(url)[0]} {error}"
            raise network_failure(f"cannot read {self._what}", said, self.network) from error

    def refusal(self, reply: requests.Response) -> ToolError:
        """The error for a reply that is not what was asked for."""
        phrase = {status.value: status.phrase for status in HTTPStatus}.get(reply.status_code)
        said = f"{reply.url} {reply.status_code} {phrase or 'Error'}"
        if reply.status_code in REFUSED:
            message = f"{self._what} refused access"
            return network_failure(message, said, self.network, hint=PIP_LOGIN_HINT)
        return network_failure(f"cannot read {self._what}", said, self.network)

    def _send(self, method: str, url: str, headers: Mapping[str, str] | None) -> requests.Response:
        return self._session.request(
            method, url, headers=headers, timeout=self._patience, stream=True, allow_redirects=True
        )


def asks_for_login(page: bytes) -> bool:
    asks = re.search(rb"(?i)<form|password|log[ -]?[io]n|sign[ -]?[io]n|authenticat|\bsso\b", page)
    return bool(asks) and not re.search(rb"\.(whl|tar\.gz|zip)\b|Links for", page)


class _Session(requests.Session):
    def __init__(self, logins: Logins) -> None:
        super().__init__()
        self._logins = logins
        self.auth = self._log_in

    def _log_in(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if authorization := self._logins.authorization(request.url or ""):
            request.headers["Authorization"] = authorization
        return request

    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """A redirect to another server gets that server's login, or none."""
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
        self._log_in(prepared_request)


class _Retry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        return min(super().get_retry_after(response) or 0, _LONGEST_WAIT)


class _Adapter(HTTPAdapter):
    """Decides the trust and the proxy for each request, so also after a redirect."""

    def __init__(self, network: Network, conda: bool) -> None:
        self._network, self._conda = network, conda
        retries = _Retry(
            total=3,
            connect=1,
            read=1,
            other=0,
            backoff_factor=0.25,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            raise_on_status=False,
        )
        super().__init__(max_retries=retries, pool_maxsize=16)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        proxy = self._network.conda_proxy if self._conda else self._network.pip_proxy
        if proxy and not should_bypass_proxies(request.url or "", None):
            options["proxies"] = {"all": proxy}
        return super().send(request, *args, **options)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: bool | str, cert: Any = None
    ) -> Any:
        server, _ = super().build_connection_pool_key_attributes(request, True)
        network, parts = self._network, urlsplit(request.url or "")
        if parts.scheme != "https":
            return server, {}
        if self._conda:
            context = _trust(network.conda_certificates, None, not network.conda_insecure)
        else:
            insecure = {host.rpartition("://")[2].rstrip("/") for host in network.insecure_hosts}
            checks = not insecure & {"*", parts.hostname, f"{parts.hostname}:{parts.port or 443}"}
            context = _trust(network.pip_certificates, network.client_certificate, checks)
        return server, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, conn: Any, url: str, verify: bool | str, cert: Any) -> None:
        """The pool has its trust already. requests would add its own list of authorities."""


@cache
def _trust(certificates: str | None, own: str | None, checks: bool) -> ssl.SSLContext:
    """Not Python's default context, which from 3.13 refuses company authorities that uv takes."""
    uses_system = checks and not certificates
    context = (truststore.SSLContext if uses_system else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not checks:
            # The user's settings ask for this.
            warnings.simplefilter("ignore", InsecureRequestWarning)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif certificates:
            context.load_verify_locations(certificates)
        if own:
            context.load_cert_chain(own, password="")
    except OSError as error:
        files = " or ".join(filter(None, [certificates, own]))
        raise ToolError(
            f"cannot read the certificates in {files}",
            hint="use a PEM file; one with your own certificate also needs its key, unencrypted",
        ) from error
    return context
