"""Fetches AMD's runtimes and other projects' tests, from Debian 13 and from conda-forge."""

import subprocess
import sys
from pathlib import Path

from running import Command, Settings

OPENCL = ["rocm-opencl-icd", "ocl-icd-libopencl1", "libclang-common-17-dev"]
CONDA_HIP = ["hip-runtime-amd=6.3.3", "rocm-device-libs=6.4.3"]


class Tree:
    """Packages of another Debian suite, unpacked with all that they depend on."""

    def __init__(self, settings: Settings, packages: list[str], suite: str = "trixie") -> None:
        self.root = settings.packages / suite
        self.scripts = settings.material
        self.home = settings.work / "home"
        self.home.mkdir(exist_ok=True)
        status = self.root / ".apt/status"
        installed = status.read_text().splitlines() if status.exists() else []
        if any(f"Package: {package}" not in installed for package in packages):
            subprocess.run([self.scripts / "rocm_tree.sh", suite, self.root, *packages], check=True)

    def command(self, *words: str | Path) -> Command:
        """A command that runs with the tree's /usr."""
        return [self.scripts / "in_tree.sh", self.root, "env", f"HOME={self.home}", *words]


def hip_root(settings: Settings) -> Path:
    """An installation of conda-forge's HIP runtime. That has no headers, so they are Debian's."""
    root = settings.packages / "conda-hip"
    if not (root / "amdgcn").exists():
        debian = Tree(settings, ["libamdhip64-dev"]).root / "usr"
        subprocess.run(["micromamba", "create", "-qy", "-c", "conda-forge", "-p", root, *CONDA_HIP], check=True)
        (root / "share/hip").mkdir(exist_ok=True)
        for part in ["include/hip", "share/hip/version"]:
            (root / part).symlink_to(debian / part)
        (root / "amdgcn").symlink_to("lib/amdgcn")
    return root


def tinygrad_python(settings: Settings) -> Path:
    """The interpreter of an environment that has tinygrad."""
    root = settings.packages / "tinygrad-environment"
    if not list(root.glob("lib/*/site-packages/tinygrad")):
        subprocess.run([sys.executable, "-m", "venv", root], check=True)
        subprocess.run([root / "bin/pip", "install", "-q", "tinygrad==0.14.0", "numpy"], check=True)
    return root / "bin/python"
