"""Why a server could not be read, in the same words whichever program asked it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from envgen.base.network import Network
from envgen.errors import NETWORK_HINT, ToolError, redact

OFFLINE_HINT = "the cache does not hold enough for this: run it once without --offline"
PIP_LOGIN_HINT = "check the user name and password in ~/.netrc, or in your pip or uv settings"

# The numbers are Windows' own, whose words for them are in the user's language.
_SLOW = r"timed? ?out|no reply for|error 10060"
_WANTS_CERTIFICATE = r"certificate.?required|alert.{0,20}(?:bad.?certificate|unknown.?ca)"
_CAUSES = {
    _WANTS_CERTIFICATE: "It wants a certificate from you that it trusts",
    r"certificate|UnknownIssuer": "Its certificate is not one that this machine trusts",
    r"dns error|lookup address|name ?resolution": "Its name is not known on this network",
    r"connection refused|error 10061": "It refused the connection",
    _SLOW: "It did not answer in time",
    r"\b(?:[45]\d\d) [A-Z][A-Za-z ]*[a-z]": "It answered: {}",
    r"connection (?:reset|closed|broken|aborted)|response body|end of file|error 1005[34]": (
        "The connection was cut off"
    ),
}


def network_cause(text: str) -> list[str]:
    """The address that failed, and why, out of a chain of errors."""
    lines = [f"The address is {address}"] if (address := _address_in(text)) else []
    words = re.sub(r"\w+://\S+", "", text)
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, words, 0 if "{}" in cause else re.IGNORECASE):
            return [*lines, f"{cause.format(found[0])}."]
    return lines


def network_failure(
    message: str, text: str, network: Network, solver_text: Sequence[str] = (), hint: str = ""
) -> ToolError:
    """`text` is what the program that asked had to say."""
    details, place = network_cause(text), _place_of(_address_in(text), network)
    if place:
        details.append(f"That address is set in {place}.")
    if not hint:
        hint = OFFLINE_HINT if network.offline else NETWORK_HINT
        if re.search(_WANTS_CERTIFICATE, text, re.IGNORECASE):
            hint = "name the file with your certificate and its key in SSL_CLIENT_CERT"
        elif re.search(_SLOW, text, re.IGNORECASE):
            hint += "; for a slow server, set UV_HTTP_TIMEOUT to more seconds"
        elif place and not network.offline:
            hint += f"; if that server is gone for good, take it out of {place}"
    return ToolError(message, details=details, solver_text=solver_text, hint=hint)


def login_failure(server: str, settings: str) -> ToolError:
    return ToolError(
        f"{server} answers with a login page",
        hint=f"sign in to your network or VPN, or put a password or token in {settings}",
    )


def _address_in(text: str) -> str:
    found = re.search(r"\w+://[^\s`'\")]+", redact(text))
    return re.sub(r"(?<=://)[^/]*@", "", found[0].rstrip(".,:")) if found else ""


def _place_of(failed: str, network: Network) -> str | None:
    """The setting whose address starts the one that failed, or else one on the same server."""
    settings = [(redact(address).rstrip("/"), place) for address, place in network.set_in]
    server = failed.split("/")[:3]
    matches = [place for address, place in settings if failed.startswith(f"{address}/")]
    matches += [p for a, p in settings if a.split("/")[:3] == server and urlsplit(a).netloc]
    return next(iter(matches), None)
