"""What a closed cluster changes in every Dockerfile: base images, a CA bundle and package mirrors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from terminal_gym.errors import InputError

_FROM = re.compile(r"(\s*FROM\s+(?:--\S+\s+)*)(\S+)(\s+AS\s+(\S+))?", re.IGNORECASE)
_HEREDOC = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")
_URL = re.compile(r"https?://[\w.:@%/+~=\[\]-]+")

_CA_FILE = "/usr/local/share/ca-certificates/terminal-gym.crt"
_CA_VARIABLES = "SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS"
_APT_SOURCES = "/etc/apt/sources.list /etc/apt/sources.list.d/*"


@dataclass(frozen=True)
class Site:
    """`bases` pairs a pattern of image names with the image that stands in for them; the first match counts."""

    bases: tuple[tuple[str, str], ...] = ()
    ca_bundle: bytes = b""
    pypi: str = ""
    apt: str = ""
    npm: str = ""

    @classmethod
    def current(cls) -> Site:
        rules = (rule.strip().rpartition("=") for rule in os.environ.get("TERMINAL_GYM_BASE_IMAGE", "").split(","))
        bases = tuple((pattern.strip() or "*", image.strip()) for pattern, _, image in rules if image)
        return cls(bases, _ca_bundle(), _mirror("PYPI"), _mirror("APT"), _mirror("NPM"))

    @property
    def files(self) -> dict[str, bytes]:
        """What every stage gets, by absolute path."""
        apt = f'Acquire::https::CAInfo "{_CA_FILE}";\n' * bool(self.ca_bundle)
        apt += 'Acquire::Check-Valid-Until "false";\n' * bool(self.apt)  # a mirror may lag, or be frozen
        found = {_CA_FILE: self.ca_bundle, "/etc/apt/apt.conf.d/90terminal-gym": apt.encode()}
        return {path: data for path, data in found.items() if data}

    def adapt(self, dockerfile: str, files_image: str | None = None) -> str:
        """Change each FROM that names neither an earlier stage nor `scratch`. `files_image` holds `files`."""
        stages, lines = {"scratch"}, dockerfile.split("\n")
        for number, _ in list(instructions(dockerfile)):
            if match := _FROM.match(lines[number]):
                if match[2].lower() not in stages:
                    base = next((image for pattern, image in self.bases if fnmatchcase(match[2], pattern)), match[2])
                    lines[number] = match[1] + base + lines[number][match.end(2) :]
                    last = next(at for at in range(number, len(lines)) if not lines[at].rstrip().endswith("\\"))
                    lines[last] += "".join(f"\n{line}" for line in self._settings(files_image))
                stages.add((match[4] or "").lower())
        return "\n".join(lines)

    def _settings(self, files_image: str | None) -> Iterator[str]:
        if files_image:
            yield f"COPY --from={files_image} / /"
        if self.ca_bundle:
            yield "ENV " + " ".join(f"{name}={_CA_FILE}" for name in _CA_VARIABLES.split())
        if self.pypi:
            yield f"ENV PIP_INDEX_URL={self.pypi} UV_DEFAULT_INDEX={self.pypi}"
            if self.pypi.startswith("http:"):
                yield f"ENV PIP_TRUSTED_HOST={self.pypi.split('/')[2].rpartition('@')[2]}"
        if self.npm:
            yield f"ENV NPM_CONFIG_REGISTRY={self.npm}"
        if self.apt:
            archive = "https?://[^/ ]+/(debian|debian-security|ubuntu|ubuntu-ports)/?( |$)"
            yield f"RUN sed -Ei 's#{archive}#{self.apt}/\\1\\2#' {_APT_SOURCES} 2>/dev/null; true"


def instructions(dockerfile: str) -> Iterator[tuple[int, bool]]:
    """The number of each line that starts an instruction or opens a heredoc in one, and whether it opens one."""
    heredocs, continued = list[str](), False
    lines = [line.strip() for line in dockerfile.split("\n")]
    for number, line in enumerate(lines):
        if heredocs:
            if line == heredocs[0]:
                heredocs.pop(0)
        elif line and not line.startswith("#"):
            heredocs = [end for end in _HEREDOC.findall(line) if end in lines[number:]]
            if heredocs or not continued:
                yield number, bool(heredocs)
            continued = line.endswith("\\")


def _mirror(kind: str) -> str:
    name = f"TERMINAL_GYM_{kind}_MIRROR"
    url = os.environ.get(name, "").strip().rstrip("/")
    if url and not _URL.fullmatch(url):
        raise InputError(f"{name} must be a plain http or https URL; percent-encode any other characters")
    return url


def _ca_bundle() -> bytes:
    if not (path := os.environ.get("TERMINAL_GYM_CA_BUNDLE")):
        return b""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"TERMINAL_GYM_CA_BUNDLE names {path}, which cannot be read: {error.strerror}") from None
    if b"-----BEGIN CERTIFICATE-----" not in data:
        raise InputError(f"TERMINAL_GYM_CA_BUNDLE names {path}, which holds no certificate; give a PEM file")
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
