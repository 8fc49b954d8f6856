"""Runs traintrace-mpi as several hosts, which are processes of this machine."""

import json
from typing import Optional, Sequence

from rig import commands
from rig.commands import Argument
from rig.paths import TRAINTRACE
from rig.program import Report

TRAINTRACE_MPI = TRAINTRACE.with_name("traintrace-mpi")

# Open MPI's settings, which other MPIs ignore. With shared memory alone, it starts sooner.
MPIRUN = ("env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
          "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_odls_base_sigkill_timeout=0",
          "mpirun")


def command(hosts: Sequence[Sequence[Argument]]) -> list[str]:
    """Starts one host for each list of arguments."""
    words = [word for each in hosts for word in (":", "-np", 1, TRAINTRACE_MPI, *each)]
    return [*MPIRUN, *map(str, words[1:])]


def report(hosts: Sequence[Sequence[Argument]], launcher: Sequence[str] = (),
           status: Optional[int] = 0) -> Report:
    """Runs them with --json, and returns their one report."""
    words = [*launcher, *command([(*each, "--json") for each in hosts])]
    result: Report = json.loads(commands.run(words, status=status).stdout)
    return result
