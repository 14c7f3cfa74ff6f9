"""Installs Redis and the engine into the cache folder, without root."""

import asyncio
import hashlib
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from deployments.disk import require_disk
from deployments.errors import Interrupted, SetupError
from deployments.runtimes.fetching import Report
from deployments.units import GIB, MIB, parse_size, show_size
from inference.config.pod import Device

_ENGINE_DISK = {"cpu": 8 * GIB, "cuda": 12 * GIB}
_OLDEST_GLIBC = (2, 35)
_ENGINE_PYTHON = "3.14"  # the newest that vLLM has a build for
_UV_NETWORK_FAILURE = re.compile(r"Failed to (download|fetch)")
_UV_DOWNLOAD = re.compile(r"\s*Download(?:ing (\S+) \((.+)\)|ed (\S+))")


def redis_server(cache: Path, chosen: Path | None) -> Path:
    if chosen:
        return _program(chosen, "KEEPWARM_REDIS_SERVER")

    def install(folder: Path) -> None:
        require_disk(cache, 256 * MIB, "Installing Redis", "KEEPWARM_CACHE")
        advice = "or name a Redis 7.4 or later in KEEPWARM_REDIS_SERVER"
        _install_from_conda_forge("redis-server>=8,<9", folder, advice)

    return _installed(cache / "redis-8", install) / "bin" / "redis-server"


def engine_python(cache: Path, chosen: Path | None, device: Device, report: Report) -> Path:
    if chosen:
        return _program(chosen, "KEEPWARM_ENGINE_PYTHON")
    lock = Path(str(files("inference") / "locks" / f"{device}.txt"))
    digest = hashlib.sha256(lock.read_bytes() + sys.base_prefix.encode()).hexdigest()[:12]

    def install(folder: Path) -> None:
        _require_supported_machine(device)
        require_disk(cache, _ENGINE_DISK[device], "Installing vLLM", "KEEPWARM_CACHE")
        # Kept until the end, so that an interrupted install does not download everything again.
        downloads = folder.with_name(f"{folder.name}-downloads")
        own = Path(sys.base_prefix, "bin", f"python{_ENGINE_PYTHON}")
        python = str(own) if own.exists() else _ENGINE_PYTHON  # which uv finds, or downloads
        _uv(["venv", "--python", python, str(folder)], downloads, report)
        options = ["--no-deps", "--require-hashes", "--compile-bytecode", "-r", str(lock)]
        _uv(["pip", "install", "--python", str(folder), *options], downloads, report)
        if device == "cpu":
            _install_from_conda_forge("libnuma", folder / "conda", "")
            engine_libraries(folder / "bin" / "python").mkdir()
            library = engine_libraries(folder / "bin" / "python") / "libnuma.so.1"
            library.symlink_to(folder / "conda" / "lib" / library.name)
        shutil.rmtree(downloads)

    report("Installing vLLM", None)
    return _installed(cache / f"engine-{device}-{digest}", install) / "bin" / "python"


def engine_libraries(python: Path) -> Path:
    """System libraries that the engine needs and a bare Linux lacks."""
    return python.parent.parent / "keepwarm-libraries"


def _program(path: Path, setting: str) -> Path:
    if not (found := shutil.which(path)):
        raise SetupError(f"{setting} names {path}, which is not a program.")
    return Path(found).absolute()


def _installed(folder: Path, install: Callable[[Path], None]) -> Path:
    """Installs once, however many homes ask at the same time, and anew after an interruption."""
    marker = folder / ".complete"
    if not marker.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                install(folder)
                marker.touch()
    return folder


def _require_supported_machine(device: Device) -> None:
    libc, version = platform.libc_ver()
    if platform.machine() != "x86_64":
        lacks = f"an x86-64 processor, and this is {platform.machine()}"
    elif libc != "glibc" or tuple(map(int, version.split("."))) < _OLDEST_GLIBC:
        lacks = f"glibc {'.'.join(map(str, _OLDEST_GLIBC))} or later, and this has {libc} {version}"
    elif device == "cpu" and "avx2" not in Path("/proc/cpuinfo").read_text():
        lacks = "a GPU, or a processor with AVX2"
    else:
        return
    raise SetupError(
        f"The vLLM build that Keepwarm installs needs {lacks}. "
        "To use a build of your own, name its Python in KEEPWARM_ENGINE_PYTHON."
    )


def _uv(arguments: list[str], downloads: Path, report: Report) -> None:
    command = [find_uv_bin(), "--color", "never", "--cache-dir", str(downloads), *arguments]
    sizes: dict[str, int] = {}
    done, said = 0, []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as uv:
        for line in uv.stderr or ():
            print(line, end="", flush=True)
            if download := _UV_DOWNLOAD.match(line):
                if download[1]:
                    sizes[download[1]] = parse_size(download[2])
                done, total = done + sizes.get(download[3], 0), sum(sizes.values())
                report(f"Installing vLLM: {show_size(done)} of {show_size(total)}", done / total)
            elif line.startswith("Prepared"):
                report("Installing vLLM: compiling", None)
            else:
                said.append(line.strip())
    if uv.returncode:
        may_pass = uv.returncode < 0 or _UV_NETWORK_FAILURE.search(" ".join(said))
        raise (Interrupted if may_pass else SetupError)(
            f"Installing vLLM failed: {' '.join(said[-6:])}"
        )


def _install_from_conda_forge(package: str, folder: Path, advice: str) -> None:
    # Imported late: it is large, and needed once.
    import rattler

    downloads = folder.with_name(f"{folder.name}-downloads")

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=downloads, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors have no common base
        raise Interrupted(
            f"Installing {package} from conda-forge failed: {error}. "
            f"Check the network and try again {advice}".strip()
            + "."
        ) from error
    shutil.rmtree(downloads)
