"""The program that holds a model: `python worker.py FILE PROJECTOR CONTEXT THREADS`.

It reads a key, prints llama.cpp's loopback address, and lives until its input closes, which
happens however its parent ends. It imports nothing of routedesk, so that it starts quickly.
"""

import os
import sys
import threading


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main(path: str, projector: str, context: str, threads: str) -> None:
    key = sys.stdin.readline().strip()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.mmproj.path = projector
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = 1
    params.warmup = False
    params.n_ctx = int(context)
    params.n_parallel = 1
    # A cancelled call is noticed between batches.
    params.n_batch = params.n_ubatch = 128
    params.cache_ram_mib = 2048  # Room for a few analysts to take turns without rereading.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    # On a CPU, flash attention writes more slowly, and an 8-bit cache reads more slowly.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    server = xllamacpp.Server(params)
    print(server.listening_address, file=report, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
