"""The one way out to the web: HTTPS only, and capped in time and size."""

import asyncio
import ipaddress
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin, urlsplit

from botgate.version import USER_AGENT

if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 5
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
TIME_LIMIT = 20.0


class DownloadError(Exception):
    pass


class Download(NamedTuple):
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


def is_url(location: str) -> bool:
    return "://" in location


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str) -> str:
    parts = urlsplit(url)
    secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))
    if not (secure and parts.hostname):
        raise ValueError("give an https:// URL (plain http:// works on loopback only)")
    return url


def download(
    url: str,
    *,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    redirects: int = MAX_REDIRECTS,
    seconds: float = TIME_LIMIT,
) -> Download:
    """GET `url`, keeping at most `max_bytes` of the decompressed body. Blocks."""
    import httpx

    try:
        # httpx times each read; only a cancellable task can bound a server that drips.
        job = _follow(check_url(url), headers or {}, max_bytes, redirects)
        return asyncio.run(asyncio.wait_for(job, seconds))
    except TimeoutError:
        raise DownloadError(f"no complete answer in {seconds:g} seconds") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, zlib.error) as error:
        raise DownloadError(str(error) or type(error).__name__) from error


async def _follow(url: str, headers: Mapping[str, str], max_bytes: int, redirects: int) -> Download:
    import httpx

    sent = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip", **headers}
    async with httpx.AsyncClient(timeout=None, trust_env=not is_loopback(url)) as client:
        for _ in range(redirects + 1):
            async with client.stream("GET", url, headers=sent) as response:
                location = response.headers.get("location")
                if response.status_code not in REDIRECT_STATUSES or not location or not redirects:
                    body = await _read(response, max_bytes)
                    return Download(url, response.status_code, response.headers, body[:max_bytes])
            url = _redirected(url, location)
    raise DownloadError(f"more than {redirects} redirects")


def _redirected(url: str, location: str) -> str:
    target = urljoin(url, location)
    old, new = urlsplit(url).scheme, urlsplit(target).scheme
    if new != "https" and not (old == new == "http" and is_loopback(target)):
        raise DownloadError("a redirect led away from HTTPS")
    return target


async def _read(response: "httpx.Response", limit: int) -> bytes:
    # httpx inflates without a bound, so the raw bytes are inflated here.
    compressed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, limit - len(body)) if compressed else chunk
        if len(body) >= limit or inflater.eof:
            return bytes(body)
    if compressed and body:
        raise DownloadError("the compressed body is cut short")
    return bytes(body)
