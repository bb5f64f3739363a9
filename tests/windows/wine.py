"""Sets up Windows' own CPython under Wine, with gazelab and the Windows wheels of its libraries.

    python tests/windows/wine.py FOLDER

leaves ``FOLDER/python``, which runs that interpreter. It needs Wine, MinGW's binutils, micromamba
and uv. Wine shows Windows' code pages, paths, file locks, processes and DLLs. It shows nothing of
timing, display scaling or virus scanners.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Wine 8 lacks this DLL, whose one function the wheels built with Rust import.
PRNG_EXPORTS = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
# PsychoPy imports pyserial's port scan, which binds a function that Wine 8 lacks.
NO_SERIAL_PORTS = "def comports(include_links=False):\n    return []\n"


def main(folder):
    home = folder / "cpython"
    wine = {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
        "WINEPATH": f"Z:{home};Z:{home}/Library/bin",
        "PYTHONPYCACHEPREFIX": f"Z:{folder}/bytecode",  # Linux's must not get Windows' paths.
        "LC_ALL": "C.UTF-8",
    }
    if not (folder / "python").exists():
        folder.mkdir(parents=True, exist_ok=True)
        install_cpython(home)
        start_wine(folder, wine)
        write_launcher(folder / "python", home, wine)
    install_packages(home / "Lib/site-packages")


def install_cpython(home):
    channel = ["--channel", "conda-forge", "--platform", "win-64"]
    run("micromamba", "create", "--yes", "--quiet", "--prefix", home, *channel, "python=3.11")


def start_wine(folder, wine):
    for command in (["wineboot", "--init"], ["winecfg", "-v", "win10"]):
        run("wine", *command, env=os.environ | wine, stderr=subprocess.DEVNULL)
    (folder / "prng.def").write_text(PRNG_EXPORTS, encoding="ascii")
    dll = folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
    run("x86_64-w64-mingw32-as", "-o", "nothing.o", cwd=folder)
    run("x86_64-w64-mingw32-ld", "--shared", "-e0", "-o", dll, "nothing.o", "prng.def", cwd=folder)


def write_launcher(path, home, wine):
    settings = [f"{name}={value}" for name, value in wine.items()]
    unset = ["-u", "OPENBLAS_CORETYPE", "-u", "PYTHONDONTWRITEBYTECODE"]
    command = shlex.join(["env", *unset, *settings, "wine", f"{home}/python.exe"])
    # Wine makes no valid handle of a plain file, so the output always goes through a pipe.
    script = f'#!/usr/bin/env bash\nset -o pipefail\n{command} "$@" </dev/null 2>&1 | cat\n'
    path.write_text(script, encoding="utf-8")
    path.chmod(0o755)


def install_packages(target):
    system = ["--python-platform", "windows", "--python-version", "3.11", "--target", target]
    wanted = ["-c", ROOT / "constraints.txt", f"{ROOT}[eyelink]", "pytest", "hypothesis"]
    anew = ["--reinstall-package", "gazelab"]
    run(sys.executable, "-m", "uv", "pip", "install", "--quiet", *system, *anew, *wanted)
    scan = target / "serial/tools/list_ports_windows.py"
    scan.unlink()  # It is a hard link into uv's cache, which must keep the real file.
    scan.write_text(NO_SERIAL_PORTS, encoding="ascii")


def run(*command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **options)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
