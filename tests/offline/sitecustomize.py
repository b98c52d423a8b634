"""Keeps Python's sockets to loopback and the model hub.

conftest.py imports this, and puts its folder on PYTHONPATH so that child processes load it too.
"""

import ipaddress
import os
import socket
from urllib.parse import urlsplit

HUB = ("huggingface.co", "hf.co", urlsplit(os.environ.get("HF_ENDPOINT", "")).hostname)
refused = []
_hub_addresses = set()


def _is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost")
    return address.is_loopback or address.is_unspecified


def _refuse(host):
    refused.append(host)
    raise socket.gaierror(socket.EAI_NONAME, f"The tests reach only loopback, not {host}.")


def guard_lookup(look_up):
    def guarded(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host or ""
        is_hub = any(f".{name}".endswith(f".{domain}") for domain in HUB if domain)
        if not (is_hub or _is_local(name) or name in _hub_addresses):
            _refuse(name)
        found = look_up(host, *arguments, **options)
        if is_hub:
            _hub_addresses.update(address[0] for *_, address in found)
        return found

    return guarded


def guard_connection(connect):
    def guarded(self, address):
        if isinstance(address, tuple) and not (
            _is_local(address[0]) or address[0] in _hub_addresses
        ):
            _refuse(address[0])
        return connect(self, address)

    guarded.is_guarded = True
    return guarded


socket.getaddrinfo = guard_lookup(socket.getaddrinfo)
socket.socket.connect = guard_connection(socket.socket.connect)
socket.socket.connect_ex = guard_connection(socket.socket.connect_ex)
