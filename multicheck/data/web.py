"""One bounded HTTP download, from public addresses only."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network

import aiohttp
import fsspec.asyn
import httpx
from yarl import URL

from multicheck import limits
from multicheck.errors import DeadLinkError, MultiCheckError, TooLargeError

ALLOW_PRIVATE = "MULTICHECK_ALLOW_PRIVATE_URLS"

_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; MultiCheck)", "Accept-Encoding": "gzip"}
_BUSY = (408, 429, 500, 502, 503, 504)
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls these global: protocol assignments (in older releases), and Azure's service for its own machines.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))

_tls_context = cache(httpx.create_ssl_context)  # certifi's roots: Python on macOS may have none of its own


@dataclass(frozen=True, slots=True)
class Download:
    """A body, with the URL that gave it after redirects."""

    data: bytes
    url: str | None = None


class BusyError(DeadLinkError):
    """A failure that may pass. `retry_after` is the seconds that the server asked us to wait, if it did."""

    retry_after: float | None = None


class RefusedAddressError(MultiCheckError):
    """The URL leads to an address that is not public."""


def is_public(address: str) -> bool:
    """Whether an IP address is an ordinary host on the internet. One that wraps an IPv4 address is judged by that."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        wrapped = ip_address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(wrapped)) if wrapped else ip.is_global and ip in _GLOBAL_UNICAST
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _INTERNAL)


def host_of(url: str) -> str:
    try:
        return URL(url).host or ""
    except ValueError:
        return ""


def download(url: str, max_bytes: int) -> Download:
    """GET a URL once. Errors never quote it, since a URL can hold a password or a signature."""
    # Only asyncio can put one deadline on all of DNS, connecting, headers and body. fsspec keeps a loop in a thread.
    return asyncio.run_coroutine_threadsafe(_download(url, max_bytes), fsspec.asyn.get_loop()).result()


class _Guard:
    """Makes every socket of a download, so it sees the very address dialled, after any redirect or DNS answer."""

    def __init__(self) -> None:
        self.allows_private = os.environ.get(ALLOW_PRIVATE, "").lower() in ("1", "true", "yes")
        self.refused = False

    def __call__(self, target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if not (self.allows_private or is_public(str(address[0]))):
            self.refused = True
            raise PermissionError("not a public address")
        return socket.socket(family, kind, protocol)


async def _download(url: str, max_bytes: int) -> Download:
    guard = _Guard()
    try:
        async with (
            asyncio.timeout(limits.FETCH_SECONDS),
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=guard, ssl=_tls_context()),
                headers=_HEADERS,
                max_field_size=65_536,  # news sites send very long security policies
                trust_env=guard.allows_private,  # a proxy would dial addresses that the guard never sees
            ) as session,
            session.get(url, max_redirects=limits.FETCH_REDIRECTS + 1) as response,
        ):
            _check_status(response)
            return Download(await _body(response, max_bytes), str(response.url))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if guard.refused:
            raise RefusedAddressError(
                f"The link leads to an address that is not public. To allow that, set {ALLOW_PRIVATE}=1."
            ) from error
        raise _dead_link(error) from error


def _check_status(response: aiohttp.ClientResponse) -> None:
    message = f"The link answered HTTP {response.status}."
    if response.status in _BUSY:
        error = BusyError(message)
        error.retry_after = seconds_to_wait(response.headers.get("Retry-After", ""))
        raise error
    if response.status not in (200, 203):
        raise DeadLinkError(message)


def seconds_to_wait(retry_after: str) -> float | None:
    """The meaning of a Retry-After header, which holds either seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None


async def _body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    too_large = TooLargeError(f"The download is larger than the limit of {max_bytes:,} bytes.")
    if (response.content_length or 0) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_chunked(65_536):  # aiohttp inflates no faster than we read
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    return bytes(body)


def _dead_link(error: Exception) -> DeadLinkError:
    match error:
        case TimeoutError():
            return DeadLinkError(f"The link did not finish within {limits.FETCH_SECONDS:g} seconds.")
        case aiohttp.TooManyRedirects():
            return DeadLinkError(f"The link redirects more than {limits.FETCH_REDIRECTS} times.")
        case aiohttp.RedirectClientError():
            return DeadLinkError("The link redirects to something that is not a web address.")
        case aiohttp.ClientConnectorDNSError():
            return DeadLinkError("The link's host name was not found.")
        case aiohttp.ClientSSLError():
            return DeadLinkError("The link's host has no valid certificate.")
        case aiohttp.ClientConnectorError():
            return DeadLinkError("The link's host did not accept a connection.")
        case ValueError():
            return DeadLinkError("The link is not a valid URL.")
    return BusyError("The link's host broke off its answer.")
