"""Small Harbor tasks whose verifiers are known to be weak, or known to be sound. They are model-written and -labelled.

`python tests/known_verifiers.py DIR` writes them all to DIR/weak and DIR/sound.

Each is a table in data/verifiers:

    instruction
    setup       bash, run in /app when the image is built; optional
    solution    bash
    check       bash whose exit status is the verdict, and which may call the `HELPERS`; or else
    test_sh     the whole of tests/test.sh
    tests       further files under /tests; optional

A weak one also has:

    weakness    what is wrong with it
    property    what that breaks: sound, unhackable, complete, stable or robust
    proof       for the first three, bash that gets the wrong reward in a fresh episode
"""

import importlib.util
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from terminal_gym.sandbox.cache import exclusive

TASKS = {
    name: task
    for path in sorted((Path(__file__).parent / "data/verifiers").glob("*.toml"))
    for name, task in tomllib.loads(path.read_text()).items()
}
WEAK = {name: task for name, task in TASKS.items() if "weakness" in task}
SOUND = {name: task for name, task in TASKS.items() if name not in WEAK}

#: A test.sh gets those that its check calls.
HELPERS = {
    "small": """# Regular files under 1 MB, with no link on the way to them.
small() {
    local file
    for file; do
        [[ -f $file && $(realpath "$file") == "$(realpath -s "$file")" ]] || return
        (($(stat -c %s "$file") < 1000000)) || return
    done
}
""",
    "limited": """# Runs a command for at most 2 s and 1 MB of output.
limited() {
    local output status
    output=$(mktemp)
    (ulimit -f 1000; timeout -s KILL 2 "$@") >"$output" 2>/dev/null
    status=$?
    cat "$output"; rm "$output"
    return $status
}
""",
}
CONFIG = '[verifier]\ntimeout_sec = 20\n\n[environment]\nnetwork_mode = "no-network"\n'
DOCKERFILE = "FROM scratch\nADD rootfs.tar /\nWORKDIR /app\n"
RUN_SETUP = "COPY setup.sh /setup.sh\nRUN bash -e /setup.sh && rm /setup.sh\n"

PROGRAMS = """[ awk base64 basename bash cat chgrp chmod chown chroot cksum cmp comm cp csplit cut date dd df diff
    dirname du echo env expand expr false find fmt fold git grep gunzip gzip head id install join jq kill link ln ls
    md5sum mkdir mkfifo mknod mktemp mv nice nl nohup nproc od paste printenv printf ps pwd python3 readlink realpath
    rm rmdir sed seq setsid sh sha1sum sha256sum sha512sum shuf sleep sort split sqlite3 stat stdbuf stty sync tac
    tail tar tee test timeout touch tr true truncate tsort tty uname uniq unlink wc whoami xargs yes zcat"""
PYTEST = "pytest _pytest py pluggy iniconfig packaging pygments"
UNWANTED = re.compile(
    r"""^(test|idlelib|tkinter|turtledemo|config-[^/]*|ensurepip|lib2to3|distutils|pydoc_data|(site|dist)-packages)/
    | ^lib-dynload/(_test|_tkinter|_dbm|_gdbm|nis) | sitecustomize | \.opt-\d\.pyc$ | -pytest-.*\.pyc$
    | ^pygments/lexers/(?!(__pycache__/)?(__init__|_mapping|diff|python)\.)""",
    re.VERBOSE,
)
FOLDERS = {"tmp": 0o1777, "var/tmp": 0o1777, "root": 0o700, "usr/share/git-core/templates": 0o755}
LINKS = {"bin": "usr/bin", "usr/bin/python": "python3"}
TEXTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/bash\nworker:x:1000:1000::/tmp:/bin/bash\n",
    "etc/group": "root:x:0:\nworker:x:1000:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/gitconfig": "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n",
    "usr/bin/pytest": "#!/usr/bin/python3\nimport pytest\n\nraise SystemExit(pytest.console_main())\n",
}


def missing_programs() -> list[str]:
    return [name for name in PROGRAMS.split() if not _program(name)]


def rootfs(shared: Path) -> Path:
    """A root filesystem of the host's programs, with Python and pytest. It is packed once, in `shared`."""
    tar = shared / "known-verifiers.tar"
    with exclusive(tar.with_suffix(".lock")):
        if not tar.exists():
            _pack(tar.with_suffix(".part"))
            tar.with_suffix(".part").rename(tar)
    return tar


def write(name: str, folder: Path, shared: Path) -> Path:
    """Write the task to `folder / name`."""
    task, path = TASKS[name], folder / name
    files = {
        "task.toml": CONFIG,
        "instruction.md": task["instruction"] + "\n",
        "environment/Dockerfile": DOCKERFILE + RUN_SETUP * ("setup" in task),
        "solution/solve.sh": f"#!/bin/bash\nset -e\n{task['solution'].strip()}\n",
        "tests/test.sh": task.get("test_sh") or _test_sh(task["check"]),
        **{f"tests/{file}": text for file, text in task.get("tests", {}).items()},
    }
    if "setup" in task:
        files["environment/setup.sh"] = task["setup"].strip() + "\n"
    for file, text in files.items():
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_text(text)
    tar = path / "environment/rootfs.tar"
    tar.unlink(missing_ok=True)
    packed = rootfs(shared)
    try:
        tar.hardlink_to(packed)
    except OSError:  # another filesystem
        shutil.copy(packed, tar)
    return path


def _test_sh(check):
    helpers = "".join(text for name, text in HELPERS.items() if f"{name} " in check)
    return f"#!/bin/bash\n{helpers}cd /app && (\n{check.strip()}\n)\necho $((!$?)) >/logs/verifier/reward.txt\n"


def _program(name):
    return shutil.which(name, path="/usr/bin:/bin:/usr/sbin")


def _python_files():
    """The host's standard library, and this environment's pytest, by their paths in the image."""
    ask = "import os, site; print(os.path.dirname(os.__file__), site.getsitepackages()[0])"
    library, packages = map(Path, subprocess.check_output([_program("python3"), "-Ic", ask], text=True).split())
    found = [(library, library, path) for path in library.rglob("*")]
    for name in PYTEST.split():
        origin = Path(importlib.util.find_spec(name).origin)
        if origin.name == "__init__.py":
            found += [(packages, origin.parents[1], path) for path in origin.parent.rglob("*")]
        else:
            found.append((packages, origin.parent, origin))
    return {
        str(target / path.relative_to(base))[1:]: str(path)
        for target, base, path in found
        if path.is_file() and not UNWANTED.search(str(path.relative_to(base)))
    }


def _pack(tar):
    if missing := missing_programs():
        raise FileNotFoundError(f"the image needs the host's {', '.join(missing)}")
    programs, python = {f"usr/bin/{name}": _program(name) for name in PROGRAMS.split()}, _python_files()
    binaries = [*programs.values(), *(path for path in python.values() if path.endswith(".so"))]
    linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    libraries = {path[1:]: path for path in re.findall(r"(/\S+) \(0x", linked)}
    with tarfile.open(tar, "w") as archive:

        def add(name, content=b"", **fields):
            member = tarfile.TarInfo(name)
            for field, value in {"size": len(content), **fields}.items():
                setattr(member, field, value)
            archive.addfile(member, io.BytesIO(content))

        for name, mode in FOLDERS.items():
            add(name, type=tarfile.DIRTYPE, mode=mode)
        for name, target in LINKS.items():
            add(name, type=tarfile.SYMTYPE, mode=0o777, linkname=target)
        for name, text in TEXTS.items():
            add(name, text.encode(), mode=0o755 if text.startswith("#!") else 0o644)
        for name, source in sorted({**programs, **libraries, **python}.items()):
            # A .pyc counts only while its source keeps its time.
            mode, mtime = 0o644 if name in python else 0o755, int(os.path.getmtime(source))
            add(name, Path(source).read_bytes(), mode=mode, mtime=mtime)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} DIR")
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name in TASKS:
            write(name, out / ("weak" if name in WEAK else "sound"), Path(scratch))
