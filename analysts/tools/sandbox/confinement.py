"""All that code under bubblewrap can see and do: its command line and its system-call filter."""

import ctypes
import errno
import os
import re
import site
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from analysts.tools.sandbox.execution import FOLDER

PACKAGES = ("pandas", "numpy", "matplotlib", "Pillow", "openpyxl")
SCRATCH_BYTES = 64 * 2**20

_ENVIRONMENT = {
    "HOME": "/tmp",
    "MPLBACKEND": "module://figures",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": "/packages",
    "PYTHONUTF8": "1",
}
_REFUSED = {
    # The kernel does not count root's processes, and counts memory one process at a time. So
    # only with a single process do the limits hold for everyone, and for the whole run.
    "processes": "clone clone3 fork vfork",
    "memory that no limit counts": "memfd_create memfd_secret mq_open msgget semget shmget",
    # A network namespace does not cover every family: a virtual machine's vsock is outside it.
    "sockets": "socket io_uring_setup",
    "the user's keyrings": "add_key keyctl request_key",
    "reaching into bubblewrap's own process": "pidfd_getfd process_vm_writev ptrace",
    "parts of the kernel that analysis never needs": "bpf perf_event_open unshare userfaultfd",
}
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000


def command(bwrap: str, filter_fd: int, folder_bytes: int) -> list[str]:
    """Runs `inside/main.py`. There is no /proc, /etc or device, and only two folders to write.

    Start it in a new session, which keeps it from the terminal. bubblewrap's own `--new-session`
    would take the sandbox out of the process group by which it is ended.
    """
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    libraries = {"PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"}
    variables = (_ENVIRONMENT | libraries).items()
    return [
        bwrap,
        *("--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534"),
        *("--cap-drop", "ALL", "--die-with-parent", "--hostname", "sandbox"),
        *("--seccomp", str(filter_fd)),
        *(word for name, value in variables for word in ("--setenv", name, value)),
        *("--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp"),
        *("--size", str(folder_bytes), "--tmpfs", str(FOLDER), "--chdir", str(FOLDER)),
        *_mounts(),
        *("--ro-bind", python, python),
        *("--symlink", "/tmp/null", "/dev/null", "--remount-ro", "/"),
        *(python, "-S", "-B", "-u", "/sandbox/main.py"),
    ]


@cache
def installed() -> list[str]:
    return [name for name in PACKAGES if _distribution(name)]


@cache
def system_call_filter() -> bytes:
    """Compiled by libseccomp, which knows each processor's numbers. `OSError` if it is missing."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    try:
        for name in " ".join(_REFUSED.values()).split():
            number = seccomp.seccomp_syscall_resolve_name(name.encode())
            if seccomp.seccomp_rule_add(rules, _FAIL_WITH | errno.EPERM, number, 0):
                raise OSError(f"libseccomp is too old to know {name}")
        with tempfile.TemporaryFile() as file:
            if seccomp.seccomp_export_bpf(rules, file.fileno()):
                raise OSError("libseccomp could not compile the filter")
            file.seek(0)
            return file.read()
    finally:
        seccomp.seccomp_release(rules)


@cache
def _mounts() -> list[str]:
    """Shared libraries, Python's standard library, and `PACKAGES` with what they require."""
    system = ("/usr/lib", "/usr/lib64", "/lib", "/lib64")
    shown = dict.fromkeys((*system, f"{sys.base_prefix}/lib", sysconfig.get_path("stdlib")))
    words = [word for folder in shown for word in ("--ro-bind-try", folder, folder)]
    for folder in dict.fromkeys(site.getsitepackages([sys.base_prefix, sys.prefix])):
        if Path(folder).is_dir() and any(map(Path(folder).is_relative_to, shown)):
            words += ("--tmpfs", folder, "--remount-ro", folder)
    for name, path in dict(_package_files()).items():
        words += ("--ro-bind-try", path, f"/packages/{name}")
    return [*words, "--ro-bind", str(Path(__file__).with_name("inside")), "/sandbox"]


def _package_files() -> Iterator[tuple[str, str]]:
    wanted = [name.lower() for name in PACKAGES]
    for name in wanted:
        if not (found := _distribution(name)):
            continue
        tops = {line.partition(",")[0].partition("/")[0] for line in _record(found)}
        for top in sorted(tops - {"", "..", "__pycache__"}):
            yield top, str(found.locate_file(top))
        needs = (need.lower() for need in found.requires or () if "extra ==" not in need)
        wanted += {re.split(r"[^\w.-]", need)[0] for need in needs} - set(wanted)


def _distribution(name: str) -> metadata.Distribution | None:
    """One with no list of its files, as a system's package manager leaves it, cannot be shown."""
    return next((each for each in metadata.distributions(name=name) if _record(each)), None)


def _record(distribution: metadata.Distribution) -> list[str]:
    return (distribution.read_text("RECORD") or "").splitlines()
