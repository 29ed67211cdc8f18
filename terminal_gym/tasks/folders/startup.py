"""What a container does before anyone works in it: its folders, its entrypoint and its healthchecks."""

from __future__ import annotations

import shlex
import time

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import Sandbox
from terminal_gym.tasks.folders.definition import IDLE, Healthcheck, Machine

# Wait until the entrypoint has handed over to the idle command or has ended; one that does neither gets 5 s.
_ENTRYPOINT = r"""
log=$(mktemp 2>/dev/null || echo /dev/null)
set -m; "$@" >"$log" 2>&1 & set +m
for ((tries = 0; tries < 250; tries++)); do
    kill -0 $! 2>/dev/null || { wait $! || { status=$?; tail -c 1000 "$log"; exit $status; }; break; }
    for file in /proc/[0-9]*/cmdline; do
        words=(); while read -rd '' word; do words+=("$word"); done <"$file"
        [[ ${words[*]} =~ ^(/[^\ ]*/)?(sleep\ infinity|tail\ -f\ /dev/null)$ ]] && break 2
    done 2>/dev/null
    sleep 0.02
done
[[ $log == /dev/null ]] || rm -f "$log"
"""
_HINTS = {
    "Permission denied": " A script needs its run bit: `chmod +x` it.",
    "\r": " A script has Windows line ends (CRLF); save it with LF.",
    "bad interpreter": " Check its first line, and that it has no Windows line ends (CRLF).",
    "required file not found": " Check its first line, and that it has no Windows line ends (CRLF).",
}


def prepare(sandbox: Sandbox, extra: tuple[str, ...] = ()) -> None:
    """Make the working directory, and folders that any user may write to."""
    open_to_all = shlex.join(["/logs/agent", "/logs/verifier", "/logs/artifacts", *extra])
    script = f"mkdir -p {open_to_all} {shlex.quote(sandbox.workdir)} && chmod 777 {open_to_all}"
    sandbox.require(script, "prepare the image, which needs bash and coreutils")


def command(sandbox: Sandbox, machine: Machine) -> tuple[str, ...]:
    """What the container starts with, unless that only idles."""
    config = sandbox.config
    entrypoint = config.entrypoint if machine.entrypoint is None else machine.entrypoint
    rest = machine.command if machine.command is not None else config.command * (machine.entrypoint is None)
    return () if (argv := (*entrypoint, *rest)) in (IDLE, ("sleep", "infinity")) else argv


def boot(sandbox: Sandbox, machine: Machine) -> None:
    if argv := command(sandbox, machine):
        entrypoint = sandbox.config.entrypoint if machine.entrypoint is None else machine.entrypoint
        where = f"cd -- {shlex.quote(sandbox.config.workdir)} 2>/dev/null" * bool(sandbox.spec.workdir and entrypoint)
        result = sandbox.run(f"{where}\nset -- {shlex.join(argv)}\n{_ENTRYPOINT}", user=machine.user)
        if not result.ok:
            hint = next((hint for sign, hint in _HINTS.items() if sign in result.output), "")
            raise SandboxError(
                f"the image's entrypoint, {shlex.join(argv)}, failed (exit {result.exit_code}): "
                f"{result.output.strip()}{hint}"
            )
    for check in machine.healthchecks:
        if complaint := await_health(sandbox, check, machine.user):
            raise SandboxError(complaint)


def await_health(sandbox: Sandbox, check: Healthcheck, user: str | None) -> str | None:
    """Try for as long as the check allows, but more often. Returns a complaint if it never passes."""
    deadline = time.monotonic() + check.start_period_sec + check.retries * check.interval_sec
    tries = 0
    while not (result := sandbox.run(check.command, user=user, timeout=check.timeout_sec)).ok:
        if (tries := tries + 1) >= check.retries and time.monotonic() > deadline:
            return f"the task's healthcheck never passed: {check.command}: {result.output[-500:]}"
        time.sleep(min(check.interval_sec, check.start_interval_sec, 0.25))
    return None
