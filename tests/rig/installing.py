"""Builds a clone of this tree, as a user would from a git URL."""

import os
import shutil
from pathlib import Path

from rig.commands import run
from rig.paths import REPOSITORY


def publish(folder: Path) -> str:
    """The URL of a new repository, with what a commit of the working tree would hold."""
    git = ["git", f"--git-dir={folder}", f"--work-tree={REPOSITORY}",
           "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(["git", "init", "--bare", folder])
    run([*git, "add", "--all"])
    run([*git, "commit", "--no-verify", "--message=Test"])
    return folder.as_uri()


def _reuse_objects(build: Path) -> None:
    """Copies, being newer than their sources, leave make only the linking."""
    built = REPOSITORY / "build"
    for pattern in ("bpf/programs.skel.h", "CMakeFiles/*.dir/**/*.o"):
        for path in built.glob(pattern):
            copy = build / path.relative_to(built)
            if copy.parent.is_dir():
                shutil.copyfile(path, copy)


def build_clone(url: str, clone: Path) -> Path:
    """Returns the build's folder. With $COMPILE_CLONE set, nothing comes from this tree's."""
    build = clone / "build"
    run(["git", "clone", url, clone])
    run(["cmake", "-S", clone, "-B", build, "-G", "Unix Makefiles", "-DBUILD_TESTING=OFF"])
    if not os.environ.get("COMPILE_CLONE"):
        _reuse_objects(build)
    run(["cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)),
         "--target", "all", "static"], timeout_s=1200)
    return build
