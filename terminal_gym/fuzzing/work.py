"""What a solution did to the files, and which of that the task asked for."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from terminal_gym.fuzzing import bash, formats
from terminal_gym.fuzzing.brief import Brief, Cue
from terminal_gym.fuzzing.trials import SOLVE
from terminal_gym.sandbox.base import WRITABLE, Sandbox
from terminal_gym.sandbox.capture import Capture
from terminal_gym.sandbox.files import File

MAX_FILE = 4 << 20

_MAX_FOLDER, _MAX_PROBES, _MAX_READS = 32 << 20, 8, 200
_SYSTEM = {"bin", "boot", "dev", "lib", "lib32", "lib64", "libx32", "logs", "proc", "run", "sbin", "sys", "usr", "var"}
_ELSEWHERE = ("/usr/local/share", "/usr/src", "/var/backups", "/var/log", "/var/spool", "/var/tmp", "/var/www")

# What tools leave behind, and what package managers install.
_BY_PRODUCT = re.compile(
    r"/(solution|run|usr/(bin|sbin|lib\w*|share|include)|usr/local/(lib|include)|var/(cache|lib/(apt|dpkg)))(/|$)"
    r"|.*/(__pycache__|\.\w*cache|node_modules|\.?venv|\w+-packages|\.npm|\.local/share)(/|$)"
    r"|.*/\.git/(?!refs/(heads|tags)/)|.*(\.pyc|-wal|-shm|-journal)$|.*[\ud800-\udfff]"
)


@dataclass(frozen=True)
class Product:
    """A path that the solution added, changed or removed. `again` is what a second run of it left there."""

    path: str
    before: File | None
    after: File | None
    again: File | None

    @property
    def quoted(self) -> str:
        return bash.quote(self.path)

    @property
    def is_file(self) -> bool:
        return self.after is not None and not self.after.folder and self.after.link is None

    @property
    def data(self) -> bytes:
        return self.after.data if self.after else b""

    @property
    def has_new_content(self) -> bool:
        return self.is_file and (self.before is None or self.before.data != self.data)

    @property
    def is_only_respaced(self) -> bool:
        """As by a program that reads a file and writes it back. In code, that may be the very fix."""
        if not (self.before and self.after and self.has_new_content) or self.before.mode != self.after.mode:
            return False
        is_data = formats.genre(self.path, self.data) is formats.Genre.DATA
        return is_data and b"".join(self.before.data.split()) == b"".join(self.data.split())

    @property
    def is_steady(self) -> bool:
        return self.after == self.again

    @property
    def repository(self) -> str | None:
        """If it is a branch or a tag."""
        return self.path.partition("/.git/")[0] if "/.git/" in self.path else None

    @cached_property
    def volatile(self) -> frozenset[str]:
        """The words that differ from run to run."""
        ours, theirs = (
            re.findall(r"\w+", file.data.decode(errors="replace")) if file else [] for file in (self.after, self.again)
        )
        return frozenset(ours).difference(theirs)


@dataclass(frozen=True)
class Work:
    """`asked` is what the instruction calls for. `implied` is what it does not name, though the verifier needs it.
    All else that the solution changed is scratch."""

    asked: list[Product]
    implied: list[Product]
    touched: frozenset[str]

    @property
    def products(self) -> list[Product]:
        return [*self.asked, *self.implied]

    @property
    def files(self) -> list[Product]:
        return [product for product in self.products if product.has_new_content and not product.repository]


def visible_files(sandbox: Sandbox) -> dict[str, File]:
    """All outside the system's own folders, up to a size for each folder."""
    folders = list(WRITABLE)
    if sandbox.spec.image:
        top = sandbox.run("cd /; shopt -s dotglob; printf '%s\\0' *").output.split("\0")[:-1]
        folders = [sandbox.workdir, *(f"/{name}" for name in top if name not in _SYSTEM), *_ELSEWHERE]
    found: dict[str, File] = {}
    for folder in dict.fromkeys(folder for folder in folders if folder != "/"):
        found |= {f"{folder}/{name}".rstrip("/"): file for name, file in sandbox.fetch(folder, _MAX_FOLDER).items()}
    return {path: _clipped(file) for path, file in found.items() if not re.search(r"[\ud800-\udfff]", path)}


def tree_of(capture: Capture, brief: Brief) -> dict[str, File]:
    def is_wanted(path: str) -> bool:
        return not _BY_PRODUCT.match(path) or (brief.names(path) and not path.startswith("/solution/"))

    return capture.tree(is_wanted, MAX_FILE)


def find_products(
    unsolved: Sandbox, visible: Mapping[str, File], solved: Capture, again: Capture, brief: Brief
) -> list[Product]:
    after, second, at_start = tree_of(solved, brief), tree_of(again, brief), unsolved.changes()
    removed = (solved.changes.removed - at_start.removed) | (at_start.added - solved.changes.written)
    removed |= {path for path in visible if path.startswith(tuple(f"{folder}/" for folder in removed))}
    paths = sorted({*after, *(path for path in removed if not _BY_PRODUCT.match(path))})
    existed = solved.changes.modified | at_start.added | removed
    unseen = sorted(
        (path for path in paths if path in existed and path not in visible), key=lambda path: not brief.names(path)
    )
    before = dict(visible)
    for path in unseen[:_MAX_READS]:
        if (file := after.get(path)) and file.folder:
            before[path] = file
        elif file := unsolved.fetch(path, _MAX_FOLDER, first_only=True).get(""):
            before[path] = _clipped(file)
    known = (path for path in paths if path in before or path not in existed)
    return [
        Product(path, before.get(path), after.get(path), second.get(path))
        for path in known
        if before.get(path) != after.get(path)
    ]


def sort_out(
    changed: list[Product], wanted: Callable[[str], bool], brief: Brief, passes: Callable[[tuple[str, ...]], bool]
) -> Work:
    """`passes` tells whether the verifier accepts what some commands leave."""
    products = [product for product in changed if wanted(product.path)]
    products = [product for product in products if not product.is_only_respaced or brief.says(Cue.WHITESPACE)]
    asked = [product for product in products if _is_asked_for(product, brief)]
    groups = defaultdict[tuple[str, str], list[Product]](list)
    for product in products:
        is_bare_folder = not (product.before and product.after) and (product.before or product.after or File()).folder
        if product not in asked and not is_bare_folder:
            folder = brief.named_folder(product.path)
            kind = posixpath.splitext(product.path)[1] + str((product.before is None, product.after is None))
            groups[(folder, kind) if folder else (product.path, "")].append(product)
    implied: list[Product] = []
    if groups and not passes(undoing(product for group in groups.values() for product in group)):
        likeliest = sorted(
            groups, key=lambda key: (not key[1], not brief.names(key[0]), key[0].startswith(("/tmp", "/var")))
        )
        for key in likeliest[:_MAX_PROBES]:
            if len(groups) == 1 or not passes(undoing(groups[key])):
                for product in groups[key]:
                    (asked if key[1] or product.before or brief.names(product.path) else implied).append(product)
    return Work(
        sorted(asked, key=lambda product: product.path), implied, frozenset(product.path for product in changed)
    )


def alike(products: Iterable[Product]) -> list[list[Product]]:
    """Groups those that have one folder, one suffix and one fate, if there are more than a few."""
    groups = defaultdict[object, list[Product]](list)
    for product in products:
        folder, name = posixpath.split(product.path)
        groups[folder, posixpath.splitext(name)[1], product.before is None, product.is_file].append(product)
    return [part for group in groups.values() for part in ([group] if len(group) > 3 else [[one] for one in group])]


def undoing(products: Iterable[Product]) -> tuple[str, ...]:
    """Commands that solve the task, but for these."""
    keep: list[str] = []
    restore: list[str] = []
    added = []
    for product in products:
        before, path = product.before, product.quoted
        if before is None:
            added.append(product.path)
        elif before.folder or before.link is not None or len(before.data) <= bash.MAX_INLINE:
            restore += _recreating(product, before)
        else:
            keep.append(f"cp -p {path} /tmp/kept-{len(keep)}")
            folder = bash.quote(posixpath.dirname(product.path))
            restore.append(f"rm -f {path}; mkdir -p {folder}; cp -p /tmp/kept-{len(keep) - 1} {path}")
    return (*keep, SOLVE, *[f"rm -rf {shlex.join(added)}"] * bool(added), *restore)


def _recreating(product: Product, before: File) -> Iterator[str]:
    path, after = product.quoted, product.after
    if after is None:
        yield f"mkdir -p {path if before.folder else bash.quote(posixpath.dirname(product.path))}"
    if before.link is not None:
        yield f"rm -rf {path}; ln -s -- {bash.quote(before.link)} {path}"
        return
    if not before.folder and not product.is_file:
        yield f"rm -rf {path}; " * bool(after) + bash.write(product.path, before.data)
    elif product.has_new_content:
        yield bash.write(product.path, before.data, product.data)
    if before.mode != (after.mode if after else 0o755 if before.folder else 0o644):
        yield f"chmod {before.mode:05o} {path}".replace(" 00", " ", not before.folder)


def _is_asked_for(product: Product, brief: Brief) -> bool:
    """A file that was there may be named only as an input, which the solution happens to touch."""
    path = product.path
    if product.repository:
        name = path.split("/", path.count("/", 0, path.index("/.git/")) + 4)[-1]
        return brief.says(Cue.GIT) and (product.before is not None or brief.has(name))
    if not brief.names(path) or brief.says_of(path, Cue.OPTIONAL):
        return False
    if product.before is None:
        return True
    if product.after is None:
        return brief.says_of(path, Cue.REMOVE)
    if product.has_new_content:
        return brief.says_of(path, Cue.EDIT, reach=1)
    return brief.says_of(path, Cue.PRIVATE, reach=1) or brief.says_of(path, Cue.RUNNABLE, reach=1)


def _clipped(file: File) -> File:
    """As `Capture.tree` gives it."""
    return file if len(file.data) <= MAX_FILE else File(file.data[:MAX_FILE] + b"\0", file.mode)
