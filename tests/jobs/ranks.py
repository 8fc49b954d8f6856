"""Starts several ranks on this host, and lets them meet."""

import os
import socket
import sys
from importlib import import_module
from typing import Callable, NoReturn, Optional

Meet = Callable[[], object]
LOOPBACK = "127.0.0.1"


def own_rank() -> Optional[int]:
    """None, unless a launcher started this process."""
    rank = os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("RANK"))
    return None if rank is None else int(rank)


def torchrun(ranks: int) -> list[str]:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    # PyTorch 1.13 cannot parse the default of --redirects or of --tee under Python 3.11.
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}",
            f"--master_addr={LOOPBACK}", f"--master_port={port}", "--redirects=1", "--tee=1"]


def mpirun(ranks: int) -> list[str]:
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
            "--mca", "pml", "ob1", "--mca", "btl", "self,vader",
            "--mca", "oob_tcp_if_include", "lo", "-n", str(ranks), sys.executable]


def launch(ranks: int, collective: str) -> NoReturn:
    """Becomes the launcher, which runs this same command once for each rank."""
    command = (mpirun if collective == "mpi" else torchrun)(ranks) + sys.argv
    os.execvpe(command[0], command,
               {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1"})


def join_gloo() -> Meet:
    gradients = import_module("torch").zeros(1024)
    distributed = import_module("torch.distributed")
    distributed.init_process_group("gloo")
    return lambda: distributed.all_reduce(gradients)


def join_mpi() -> Meet:
    barrier: Meet = import_module("mpi4py.MPI").COMM_WORLD.Barrier
    return barrier


JOINS = {"gloo": join_gloo, "mpi": join_mpi}
