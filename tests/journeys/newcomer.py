"""Someone who is not root, has an empty home folder, and installs Keepwarm into it."""

import contextlib
import os
import pwd
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from django.conf import settings
from uv import find_uv_bin

NEWEST_PYTHON = "python3.15"  # on which the console runs, and vLLM does not


class Newcomer:
    def __init__(self, home):
        self.home, self.uid, self._become = home, os.getuid(), []
        path = os.get_exec_path()
        if self.uid == 0:
            nobody = pwd.getpwnam("nobody")
            self.uid = nobody.pw_uid
            ids = f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}"
            self._become = [shutil.which("setpriv"), *ids, "--clear-groups"]
            path = [folder for folder in path if not Path(folder).is_relative_to(Path.home())]
        self.variables = {
            "HOME": str(home),
            "PATH": os.pathsep.join(p for p in path if not Path(p).is_relative_to(settings.ROOT)),
            "XDG_CACHE_HOME": str(home / ".cache"),
            "HF_HOME": str(home / ".cache" / "huggingface"),
            "KEEPWARM_CACHE": "",
            "KEEPWARM_REDIS_SERVER": "",
        }
        os.chown(home, self.uid, -1)

    def folder(self, name):
        self._run("mkdir", name)
        return self.home / name

    def install_wheel(self):
        """With the versions that the tests were locked to."""
        dist, uv = self.folder("dist"), shutil.copy(find_uv_bin(), self.home)
        subprocess.run([uv, "build", "-q", "--wheel", "-o", dist, settings.ROOT], check=True)
        locked = "--constraints", shutil.copy(settings.ROOT / "requirements.txt", dist)
        self._run(uv, "venv", "--python", Path(sys.executable).resolve(), "from-wheel")
        self._run(uv, "pip", "install", "--python", "from-wheel", *locked, *dist.glob("*.whl"))
        return self._program("from-wheel")

    def install_from_git(self):
        """With pip, the latest versions and the newest Python, from the files as they are now."""
        repository = self.home / "keepwarm.git"
        author = "-c", "user.name=Keepwarm", "-c", "user.email=", "-c", "commit.gpgsign=false"
        subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
        git = ["git", *author, "--git-dir", repository, "--work-tree", settings.ROOT]
        for step in (["add", "--all"], ["commit", "-qm", "The checkout"]):
            subprocess.run([*git, *step], cwd=settings.ROOT, check=True)
        for path in (repository, *repository.rglob("*")):
            os.chown(path, self.uid, -1)
        newest = shutil.which(NEWEST_PYTHON, path=self.variables["PATH"])
        self._run(newest or Path(sys.executable).resolve(), "-m", "venv", "from-git")
        self._run("from-git/bin/pip", "install", f"git+{repository.as_uri()}")
        return self._program("from-git")

    def borrow(self, python):
        """The Python of the tests' engine, in a place that they may read."""
        if not self._become:
            return python
        source, target = python.parent.parent.resolve(), self.home / "borrowed-engine"
        for folder, _, names in source.walk():
            (copy := target / folder.relative_to(source)).mkdir()
            for name in names:
                if (folder / name).is_symlink():
                    pointed = str((folder / name).resolve())  # it may lead through root's home
                    (copy / name).symlink_to(pointed.replace(str(source), str(target)))
                else:
                    _share(folder / name, copy / name)
        (target / "pyvenv.cfg").unlink()  # a hard link, which must not be written through
        (target / "pyvenv.cfg").write_text(f"home = {python.resolve().parent}\n")
        borrowed = target / "bin" / python.name
        self._run(borrowed, "-c", "import msgspec")
        return borrowed

    def _program(self, environment):
        """`keepwarm`, run as them."""
        command = shlex.join([*self._become, str(self.home / environment / "bin" / "keepwarm")])
        program = self.home / f"keepwarm-{environment}"
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        return program

    def _run(self, *command):
        environment = os.environ | self.variables
        subprocess.run([*self._become, *command], cwd=self.home, env=environment, check=True)


def _share(file, copy):
    with contextlib.suppress(OSError):  # it may be on another file system
        if file.stat().st_mode & stat.S_IROTH:
            copy.hardlink_to(file)
            return
    shutil.copy2(file, copy)
    copy.chmod(0o755)
