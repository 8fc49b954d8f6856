"""Runs the program under test."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Optional

from rig import commands
from rig.commands import Argument, Result
from rig.drives import Drive
from rig.paths import TRAINTRACE

Report = dict[str, Any]


@dataclass(frozen=True)
class Traintrace:
    path: Path = TRAINTRACE
    launcher: tuple[str, ...] = ()

    def on(self, drive: Drive) -> "Traintrace":
        """The same program, held to the drive's limit."""
        return replace(self, launcher=drive.launcher)

    def run(self, *arguments: Argument, status: Optional[int] = 0) -> Result:
        """Raises unless the program exits with `status` (None takes any)."""
        return commands.run([*self.launcher, self.path, *arguments], status=status)

    def json(self, command: str, *arguments: Argument, status: Optional[int] = 0) -> Report:
        """Runs a command with --json, and returns its report."""
        report: Report = json.loads(self.run(command, "--json", *arguments, status=status).stdout)
        return report
