"""The guard on the tests' sockets, tried on stubs so that nothing is sent if it is broken."""

import socket
import subprocess
import sys

import pytest

from tests.offline.sitecustomize import guard_connection, guard_lookup

look_up = guard_lookup(lambda host, port: [(0, 0, 0, "", ("192.0.2.7", port))])
connect = guard_connection(lambda _, address: "connected")


@pytest.mark.parametrize("host", ["wiki.test", "nothf.co", "hf.co.test", "192.0.2.1"])
def test_another_host_is_refused(host):
    with pytest.raises(OSError, match="only loopback"):
        look_up(host, 443)
    with pytest.raises(OSError, match="only loopback"):
        connect(None, (host, 443))


def test_loopback_and_the_hub_s_addresses_are_let_through():
    (found,) = look_up("files.hf.co", 443)
    for address in (("127.0.0.1", 80), ("::1", 80, 0, 0), "a.sock", found[-1]):
        assert connect(None, address) == "connected"


def test_this_process_and_its_children_are_guarded():
    assert socket.socket.connect.is_guarded
    code = "import socket; assert socket.socket.connect.is_guarded"
    subprocess.run([sys.executable, "-c", code], check=True)
