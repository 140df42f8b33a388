"""The life of a process: starting, getting ready for a lane, and forking workers. runtime.cpp drives it.

Nothing here imports torch before `start`, so that a Python without it can still say so.
"""

from __future__ import annotations

import array
import contextlib
import faulthandler
import gc
import importlib.util
import os
import resource
import signal
import socket
import threading
import traceback
import warnings
from typing import NoReturn

from ..channel import Channel, Json, serve
from . import identity, places, preload

_OLDEST = (2, 1)


def main() -> NoReturn:
    """Serves the socket that is standard input."""
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1)
    warnings.simplefilter("ignore")
    # Importing torch makes a million objects that stay, and collecting would only walk over them.
    gc.disable()
    serve(Channel(connection))
    os._exit(0)


def start(request: Json, channel: Channel) -> None:
    places.enter(request["folder"])
    problem = _import_torch(request["device"])
    if problem:
        channel.send({"problem": problem})
        return
    import torch

    root = os.path.dirname(torch.__file__)
    build = identity.identify(root, torch.__version__, str(torch.version.git_version))
    places.open_caches(request["scratch"], build.binaries, places.digest(request["package"], build.samples))
    backends, operators = preload.run(request["preload"]) if request["preload"] else ([], [])
    own_files = preload.files(request["preload"])
    channel.send(
        {
            "version": str(torch.__version__),
            "id": build.build + (f"+{identity.contents_of(own_files)[:6]}" if request["preload"] else ""),
            "root": root,
            "commit": build.commit,
            "own_files": own_files,
            "can_fork": threading.active_count() == 1 and not torch.cuda.is_initialized(),
            "cache": places.current.results,
            "backends": backends,
            "operators": operators,
            "missing": [name for name in request["packages"] if importlib.util.find_spec(name) is None],
        }
    )


def prepare(request: Json, channel: Channel) -> None:
    """Does once, before forking, what every worker of the lane would otherwise do for itself."""
    from . import priming

    priming.import_dynamo()
    if request["lane"] != "eager":
        priming.prime_compiler()
    gc.freeze()


def fork(request: Json, channel: Channel) -> None:
    """Starts a worker on the socket that follows the request, and answers with its process id."""
    descriptor = _receive_descriptor(channel.connection)
    middle = os.fork()
    if middle == 0:
        worker = os.fork()
        if worker == 0:
            channel.connection.close()
            _become_worker(descriptor, request["folder"])
        channel.send({"pid": worker})
        os._exit(0)
    os.close(descriptor)
    if os.waitpid(middle, 0)[1] != 0:
        raise OSError("cannot fork a worker")


def join_lane(request: Json, channel: Channel) -> None:
    gc.enable()
    # If memory runs out, the kernel should pick this process rather than the campaign.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    if request["lane"] != "fresh":
        _seed_cheaply()
    if request["lane"] == "search":
        from ..change import watch
        from . import shortcuts

        if request["change"]:
            watch.load(request["change"])
        shortcuts.take(request["without"])


def _seed_cheaply() -> None:
    """torch.manual_seed, which input data calls, records a stack trace for each absent kind of device."""
    import torch

    for name in ("cuda", "xpu", "mtia"):
        device = getattr(torch, name, None)
        if device is not None and not device.is_available():
            device.manual_seed_all = lambda seed: None


def _import_torch(device: str) -> str | None:
    """Returns what is wrong with this Python, if anything."""
    try:
        import torch

        version = tuple(int(part) for part in torch.__version__.split(".")[:2])
    except Exception as error:
        return f"cannot import torch ({type(error).__name__}: {error})"
    if version < _OLDEST:
        return f"has PyTorch {torch.__version__}, and the oldest that works is 2.1"
    if device == "cuda":
        if not torch.cuda.is_available():
            cause = "finds no CUDA device or driver" if torch.version.cuda else "was built without CUDA"
            return f"has PyTorch {torch.__version__}, which {cause}"
        # TF32 keeps ten bits of a float32, and the two sides would use it in different places.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
    return None


def _receive_descriptor(connection: socket.socket) -> int:
    descriptors = array.array("i")
    _, ancillary, _, _ = connection.recvmsg(1, socket.CMSG_LEN(descriptors.itemsize))
    descriptors.frombytes(ancillary[0][2])
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


def _become_worker(descriptor: int, folder: str) -> NoReturn:
    try:
        log = os.open(os.path.join(folder, "log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        places.enter(folder)
        serve(Channel(socket.socket(fileno=descriptor)))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
