"""Fails any connection or DNS query beyond loopback, in the tests and in what they start."""

import ipaddress
import os
import sys


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        # Port 53 on loopback is the system's resolver, which would ask the world.
        if not isinstance(address, tuple) or (_is_local(address[0]) and address[1] != 53):
            return
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        address = arguments[0]
        if _is_local(address):
            return
    else:
        return
    # Recorded as well as raised, since the gate survives network errors.
    with open(os.environ["NETWORK_GUARD_LOG"], "a") as log:  # noqa: PTH123
        log.write(f"{event} {address!r}\n")
    raise OSError(f"the tests may not reach {address!r}")


if "NETWORK_GUARD_LOG" in os.environ:
    sys.addaudithook(_watch)
