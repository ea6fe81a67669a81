"""Builds the library and the command with Autotools, and puts them into the wheel with the headers.

SPMX_CONFIGURE holds further arguments for configure, such as --with-mpi=mpicc.mpich.
"""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOOLS = {
    "autoreconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "make": "make",
    "pkg-config": "pkg-config",
}


def run(folder: Path, *command: str) -> None:
    """A failure ends the build with the command's own message, which names the package that is missing."""
    if subprocess.run(command, cwd=folder, check=False).returncode:
        raise SystemExit(f"spmx was not built: {command[0]} has failed, and says why above")


class AutotoolsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "spmx has no editable install; python/link makes a package of a build in the tree"
            )
        if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
            raise SystemExit(
                f"spmx was not built: install {' '.join(missing)}, on Debian or from conda-forge"
            )
        source = Path(self.root)
        (source / "build").mkdir(exist_ok=True)
        # Within the source, paths are relative, and so may hold blanks, which Autotools otherwise refuses.
        self.folder = tempfile.TemporaryDirectory(prefix="wheel-", dir=source / "build")
        build = Path(self.folder.name)
        run(source, "autoreconf", "--install", "--force")
        run(
            build,
            "../../configure",
            "--quiet",
            "--disable-static",
            *shlex.split(os.environ.get("SPMX_CONFIGURE", "")),
        )
        run(build, "make", "--silent", f"-j{len(os.sched_getaffinity(0))}", "LIBTOOLFLAGS=--silent")
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"] |= {
            str((build / ".libs/libspmx.so").resolve()): "spmx/lib/libspmx.so",
            str(build / "spmx"): "spmx/bin/spmx",
            str(source / "include/spmx"): "spmx/include/spmx",
        }

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
