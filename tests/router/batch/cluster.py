"""A PostgreSQL server of a test's own, which it may restart."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


class Cluster:
    def __init__(self, programs, folder, user):
        self._programs, self._folder, self._user = programs, folder, user
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F"
        self.run("pg_ctl", "-o", options, "-l", "log", "start")

    def stop(self, mode="fast"):
        self.run("pg_ctl", "-m", mode, "stop")

    def crash(self):
        """The death of one session ends them all, and the same postmaster recovers."""
        with psycopg.connect(self.url, autocommit=True) as bystander:
            with psycopg.connect(self.url, autocommit=True) as victim:
                os.kill(victim.info.backend_pid, signal.SIGKILL)
            with pytest.raises(psycopg.OperationalError):
                bystander.execute("SELECT pg_sleep(60)")


@contextmanager
def cluster():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not any(found) or os.name != "posix":
        pytest.skip("PostgreSQL's initdb is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            try:
                shutil.chown(folder, user)
            except LookupError:
                pytest.skip("PostgreSQL does not run as root, and there is no user postgres")
        server = Cluster(Path(found[0]).parent, folder, user)
        server.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            if Path(folder, "data", "postmaster.pid").exists():
                server.stop("immediate")
