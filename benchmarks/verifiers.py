"""What verifying a solved task folder costs with its prepared tools and no network, beside its script as it is.

Usage: python benchmarks/verifiers.py [TASK_FOLDER...]   (by default, the one beside this file)

The script as it is gets uv without a download too, since the web installer is never used. That only favours it.
"""

import statistics
import sys
import time
from pathlib import Path

from terminal_gym import TerminalGymError
from terminal_gym.episode import Episode
from terminal_gym.tasks.folders.task import FolderTask
from terminal_gym.tasks.grading import rewards, uv
from terminal_gym.tasks.grading.script import Script


def prepared(episode: Episode, task: FolderTask) -> float:
    return episode.verify().score


def as_it_is(episode: Episode, task: FolderTask) -> float:
    script = Script(task.steps[0].grading)
    tools = [uv.bundle(script.uv_version)] if script.uv_version else []
    with episode.sandbox.grading_view(script.grading.user, tools) as view:
        return rewards.read(view, script.grading, script.run(view, "online").output).score


def measure(task: FolderTask) -> list[float]:
    """Each way gets a sandbox of its own, solved by the reference."""
    seconds, scores = [], []
    for way in (prepared, as_it_is):
        with Episode(task, 0, "local") as episode:
            episode.play(task.reference_actions())
            episode.sandbox.set_network(way is as_it_is)
            start = time.perf_counter()
            scores.append(way(episode, task))
            seconds.append(time.perf_counter() - start)
    if scores[0] != scores[1]:
        raise SystemExit(f"{task.path} scores {scores[0]} with prepared tools, and {scores[1]} as it is")
    print(f"{task.path.name:44} {seconds[0]:7.2f} s {seconds[1]:7.2f} s {seconds[0] / seconds[1]:6.2f} {scores[0]:6g}")
    return seconds


if __name__ == "__main__":
    print(f"{'task':44} {'prepared':>9} {'as it is':>9} {'ratio':>6} {'score':>6}")
    try:
        pairs = [measure(FolderTask(path)) for path in sys.argv[1:] or [Path(__file__).with_name("typical-task")]]
    except TerminalGymError as error:
        raise SystemExit(f"error: {error}") from None
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(mine / other for mine, other in pairs)
    print(f"{'median':44} {ours:7.2f} s {theirs:7.2f} s {ratio:6.2f}")
