"""Ask a package index directly, for what uv does not tell."""

from __future__ import annotations

import gzip
import os
import re
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from functools import cache
from http.client import HTTPException

from envgen.base.addresses import split_login
from envgen.base.network import Network

_PATIENCE = 5
_MOST_BYTES = 64 * 2**20


def ask(
    address: str, network: Network, headers: Mapping[str, str] | None = None
) -> tuple[int | None, bytes]:
    """The status and the body. The status is None when there was no answer."""
    url, login = split_login(address)
    headers = dict(headers or {})
    headers |= {} if "Range" in headers else {"Accept-Encoding": "gzip"}
    try:
        request = urllib.request.Request(url, headers=headers)
        if login:
            request.add_unredirected_header("Authorization", login)
        opener = opener_for(network.pip_proxy, network.pip_certificates, url.startswith("https:"))
        chosen = os.environ.get("UV_HTTP_TIMEOUT", "")
        with opener.open(
            request, timeout=int(chosen) if chosen.isdecimal() else _PATIENCE
        ) as reply:
            body = reply.read(_MOST_BYTES)
            zipped = reply.headers.get("Content-Encoding") == "gzip"
            return 200, gzip.decompress(body) if zipped else body
    except urllib.error.HTTPError as error:
        return error.code, b""
    except (OSError, HTTPException, ValueError, EOFError):
        return None, b""


def fetch(address: str, network: Network, headers: Mapping[str, str] | None = None) -> bytes | None:
    """None when there is no good answer: nothing depends on one."""
    status, body = ask(address, network, headers)
    return body if status == 200 else None


@cache
def opener_for(
    proxy: str | None, certificates: str | None, secure: bool, verify: bool = True
) -> urllib.request.OpenerDirector:
    proxies = dict.fromkeys(("http", "https"), proxy) if proxy else None
    handlers: list[urllib.request.BaseHandler] = [urllib.request.ProxyHandler(proxies)]
    if secure:
        trust = ssl.create_default_context(cafile=certificates)
        if not verify:
            trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
        handlers.append(urllib.request.HTTPSHandler(context=trust))
    return urllib.request.build_opener(*handlers)


def is_login_page(package: str, network: Network) -> bool:
    """uv takes any page without files for a package without releases."""
    indexes = [] if network.offline else [url for _, url in network.addresses]
    pages = (fetch(f"{index.rstrip('/')}/{package}/", network) or b"" for index in indexes)
    return any(map(asks_for_login, pages))


def asks_for_login(page: bytes) -> bool:
    asks = re.search(rb"(?i)<form|password|log[ -]?[io]n|sign[ -]?[io]n|authenticat|\bsso\b", page)
    return bool(asks) and not re.search(rb"\.(whl|tar\.gz|zip)\b", page)
