"""Running a verifier's script, with its installers stood in for."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import Literal

from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import KIT, REPORTS, TESTS, Blocked, Result, View
from terminal_gym.sandbox.site import Site
from terminal_gym.tasks.folders.definition import Grading

Mode = Literal["rehearse", "replay", "online"]

_UV_INSTALLER = re.compile(r"astral\.sh/uv/(?:([^\s/]+)/)?install\.sh")
_INSTALLERS = re.compile(
    r"(?<![\w./-])(?:(apt|apt-get|pip[\d.]*)(?= .*\b(?:install|update)\b)"
    r"|(uvx?)(?= )|(python[\d.]*)(?= -m (?:pip|pytest)\b))"
)

# What the tests start, such as the agent's program, has their rights, and may leave a process behind to rewrite
# the verdict. So if any process is younger than this shell, see whether a 0 is left alone for a moment.
_AFTERWARDS = f"""
cd {REPORTS} 2>/dev/null || exit 0
young=; for process in /proc/[0-9]*; do ((${{process##*/}} > $$)) && young=1; done
[[ $young ]] || exit 0
declare -A kept
for file in reward.txt reward.json; do
    [[ -f $file ]] && {{ IFS= read -rd '' -n 65536 "kept[$file]" <$file; printf 0 >$file; }}
done
sleep 0.5
for file in reward.txt reward.json; do
    if [[ ${{kept[$file]+set}} ]]; then
        [[ $(<$file) == 0 ]] && printf %s "${{kept[$file]}}" >$file || exit 1
    elif [[ -e $file ]]; then
        exit 1
    fi
done
"""


@dataclass(frozen=True)
class Script:
    grading: Grading

    @cached_property
    def text(self) -> str:
        return self.grading.tests.shell_text(self.grading.entry)

    @cached_property
    def uv_version(self) -> str | None:
        """The release that it fetches with uv's web installer, or "latest"; None if it fetches none."""
        match = _UV_INSTALLER.search(self.text)
        return match and (match[1] if re.fullmatch(r"\d[\d.]*", match[1] or "") else "latest")

    @cached_property
    def stood_in_for(self) -> list[str]:
        return sorted({"".join(groups) for groups in _INSTALLERS.findall(self.text)})

    @property
    def installs(self) -> bool:
        others = [name for name in self.stood_in_for if not name.startswith("python")]
        return bool(others or self.uv_version or "-m pip" in self.text)

    def run(self, view: View, mode: Mode, seconds: float | None = None) -> Result:
        """The result is not ok if it timed out, or if something interfered."""
        grading, prelude = self.grading, f"{KIT}/installers.bash"
        tests = {} if grading.tests_are_in_image else files.as_tree(grading.tests.tree(grading.entry), TESTS)
        if not view.upload(tests | files.as_tree({prelude: self._settings(mode) + _installers()})):
            raise Blocked(f"the tests could not be copied to {TESTS}")
        start = f'__tg_bash_env="${{BASH_ENV-}}" BASH_ENV={prelude} {self._command()}'
        # In a variable, so that a test's `pgrep -f` finds none of its words, nor the working directory's.
        env = {**grading.env, "__tg": f"unset __tg; trap : HUP INT TERM\n{grading.preamble}\n{start}\n{_AFTERWARDS}"}
        launch = """exec bash -c 'eval "$__tg"'"""
        return view.run(launch, user=grading.user, env=env, timeout=seconds or grading.seconds)

    def _command(self) -> str:
        """Only bash reads BASH_ENV, so it takes the place of sh if there is anything to stand in for."""
        path = f"{TESTS}/{self.grading.entry}"
        first = self.grading.tests.texts.get(self.grading.entry, "#!").partition("\n")[0]
        if self.grading.parser or not first.startswith("#!"):
            return f"bash {path}"
        if self.installs and (plain := re.fullmatch(r"#!\s*\S*/(?:env +)?sh( +-\w+)?\s*", first)):
            return f"bash -O xpg_echo {plain[1] or ''} {path}"
        return path

    def _settings(self, mode: Mode) -> str:
        site = Site.current()
        # uv takes Pythons from GitHub, which a closed cluster cannot reach.
        uv = {"UV_PYTHON_DOWNLOADS": "never" if site.bases or site.pypi else "automatic"}
        if mirror := os.environ.get("UV_PYTHON_INSTALL_MIRROR"):
            uv = {"UV_PYTHON_DOWNLOADS": "automatic", "UV_PYTHON_INSTALL_MIRROR": mirror}
        uv["UV_PYTHON_DOWNLOADS"] = os.environ.get("UV_PYTHON_DOWNLOADS") or uv["UV_PYTHON_DOWNLOADS"]
        return (
            f"__tg_mode={mode} __tg_wrapped=({' '.join(self.stood_in_for)}) __tg_fetches_uv={self.uv_version or ''}\n"
            f"__tg_uv_settings=({shlex.join(f'{name}={value}' for name, value in uv.items())})\n"
        )


@cache
def _installers() -> str:
    return resources.files(__package__).joinpath("installers.bash").read_text(encoding="utf-8")
