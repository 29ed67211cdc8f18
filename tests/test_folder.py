import os

import gymnasium as gym
import pytest
from support import FOLDER_ID, OFFLINE, TaskFolders, end_after, reward_after, reward_if, solve

from terminal_gym import InputError, SandboxError
from terminal_gym.sandbox.cache import home
from terminal_gym.tasks.folders.task import FolderTask


def test_solution_scores_1_and_the_next_episode_starts_clean(play):
    env = play()
    assert solve(env)[1] == 1
    env.reset(seed=0)
    assert env.step("ls . /tests /solution 2>/dev/null")[0] == ".:\nnumbers.txt\n"
    assert env.step("submit")[1] == 0


def test_buildah_builds_without_a_daemon(make, task_folder, buildah, images_work):
    dockerfile = TaskFolders.DOCKERFILE + "RUN echo built >/note\nENV FROM_IMAGE=yes\n"
    env = make(FOLDER_ID, path=task_folder({"environment/Dockerfile": dockerfile}), backend="local")
    env.reset(seed=0)
    assert env.step("echo $(</note) $FROM_IMAGE")[0] == "built yes\n"
    assert solve(env)[1] == 1


def test_local_removes_its_scratch_folder(make, task_folder, images_work):
    env = make(FOLDER_ID, path=task_folder(), backend="local")
    env.reset(seed=0)
    env.step("mkdir -p a/b; chown 1000 a/b; chmod 0 a; touch /landmark")
    (landmark,) = home().glob("scratch/*/upper/landmark")
    env.close()
    assert not landmark.parents[1].exists()


def test_a_slow_solution_is_waited_for(play):
    env = play({"solution/solve.sh": "sleep 1.5; echo 400 >sum.txt\n"}, command_timeout=0.5)
    assert solve(env)[1] == 1


def test_files_saved_on_windows(play):
    def windows(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    files = {
        "task.toml": OFFLINE,
        "instruction.md": "<!-- a canary line -->\n\nAdd up.\n",
        "environment/Dockerfile": TaskFolders.DOCKERFILE,
        "solution/solve.sh": "#!/bin/bash\necho 400 >sum.txt\n",
        "tests/test.sh": "#!/bin/bash\nif [[ $(<sum.txt) == 400 ]]; then\necho 1 >/logs/verifier/reward.txt\nfi\n",
    }
    env = play({name: windows(text) for name, text in files.items()})
    assert env.reset(seed=0)[0] == "Add up.\n"
    assert solve(env)[1] == 1


@pytest.mark.parametrize(
    ("script", "fraction", "sparse"),
    [
        ("echo 0.75 >reward.txt", 0.75, 0),
        ("echo -2 >reward.txt; exit 1", -2, 0),
        ("""echo 0 >reward.txt; echo '{"reward": 1, "style": 0}' >reward.json""", 1, 1),
        ("""echo '{"a": true, "b": 0}' >reward.json""", 0.5, 0),
    ],
)
def test_rewards(play, script, fraction, sparse):
    tests = {"tests/test.sh": f"cd /logs/verifier; {script}\n"}
    assert [reward_after(play(tests, reward=mode)) for mode in ("fraction", "sparse")] == [fraction, sparse]


def test_running_out_of_memory_is_not_a_fault(play):
    env = play({"task.toml": f"{OFFLINE}memory_mb = 32"}, command_timeout=20)
    assert reward_after(env, "tail /dev/zero", "cat /dev/zero >/dev/shm/all", "true") == 0


def test_users_workdir_and_variables(play, several_users):
    config = f"""{OFFLINE}workdir = "/tmp"\nenv = {{ MODE = "${{HOME:-default}}" }}
        [agent]\nuser = "worker"\n[verifier]\nenv = {{ WANTED = "1000" }}"""
    tests = '[[ $(id -u) == 0 && $(<who) == "$WANTED" ]]; echo $((!$?)) >/logs/verifier/reward.txt'
    env = play({"task.toml": config, "solution/solve.sh": "id -u >who", "tests/test.sh": tests})
    env.reset(seed=0)
    assert env.step('echo "$UID $HOME $PWD $MODE $WANTED" >/dev/stderr')[0] == "1000 /tmp /tmp default \n"
    assert env.step("cat")[4]["running"]
    assert solve(env)[1] == 1


def test_entrypoint_and_healthcheck(play):
    entrypoint = 'ENTRYPOINT ["sh", "-c", "sleep 0.5; echo up >/tmp/state; exec \\"$@\\"", "-"]\n'
    config = f'{OFFLINE}[environment.healthcheck]\ncommand = "test -s /tmp/state"'
    env = play({"environment/Dockerfile": TaskFolders.DOCKERFILE + entrypoint, "task.toml": config})
    env.reset(seed=0)
    assert env.step("cat /tmp/state")[0] == "up\n"


def test_a_failed_build_shows_its_log(play):
    env = play({"environment/Dockerfile": TaskFolders.DOCKERFILE + "RUN echo the $((6 * 7))nd cause; false\n"})
    with pytest.raises(SandboxError, match="the 42nd cause"):
        env.reset(seed=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.toml": None}, "has no task.toml"),
        ({"task.toml": None, "task.yaml": "a: [b"}, "not valid YAML"),
        ({"task.toml": "[environment"}, "not valid TOML"),
        ({"task.toml": "[verifier]\ntimeout_sec = 'soon'"}, "verifier.timeout_sec"),
        ({"task.toml": "[environment]\nmemory = '2G'\nmemory_mb = 5"}, "disagree"),
        ({"task.toml": "[environment.env]\nKEY = '${SECRET}'"}, r"host's \$SECRET"),
        ({"task.toml": "[[steps]]\nname = 'one'"}, "steps/one/instruction.md is missing"),
        ({"task.toml": "[[steps]]\nname = '../one'"}, "cannot name a folder"),
        ({"task.toml": "[verifier]\nenvironment_mode = 'shared'\n[verifier.environment]"}, "shared verifier cannot"),
        ({"task.toml": "artifacts = ['/app/../etc']"}, r"holds '\.\.'"),
        ({"task.toml": "artifacts = [{source = '/a', service = 'db'}]"}, "service 'db'"),
        ({"task.toml": "[environment]\ngpus = 1"}, "GPU"),
        ({"task.toml": "[environment]\nos = 'windows'"}, "windows"),
        ({"task.toml": "[environment]\nmemory_mb = 99999999999"}, "memory_mb"),
        ({"task.toml": "[agent]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['a.invalid']"}, "allowlist"),
        ({"instruction.md": None}, "instruction.md is missing"),
        ({"instruction.md": b"caf\xe9"}, "not UTF-8"),
        ({"tests/test.sh": None}, "no tests/test.sh"),
        ({"environment/Dockerfile": None}, "no environment/Dockerfile"),
        ({"environment/docker-compose.yaml": ""}, "must hold keys and values"),
    ],
)
def test_a_broken_folder_is_refused_at_once(task_folder, changes, message):
    with pytest.raises(InputError, match=message):
        gym.make(FOLDER_ID, path=task_folder(changes))


def test_a_link_out_of_the_task_is_refused(task_folder, tmp_path):
    task = task_folder()
    os.symlink(tmp_path, task / "tests/outside")
    with pytest.raises(InputError, match="leaves the task"):
        gym.make(FOLDER_ID, path=task)


def test_dense_is_refused(task_folder):
    with pytest.raises(InputError, match="dense"):
        gym.make(FOLDER_ID, path=task_folder(), reward="dense")


def test_old_spellings(task_folder):
    spec = FolderTask(task_folder({"task.toml": "[environment]\nmemory = '1.5G'\nallow_internet = false"})).spec
    assert (spec.limits.memory_mb, spec.network) == (1536, False)
    assert FolderTask(task_folder({"task.toml": ""})).spec.network


@pytest.mark.parametrize("table", ["environment", "verifier"])
def test_host_variables_need_permission(make, task_folder, images_work, monkeypatch, table):
    monkeypatch.setenv("SECRET", "s3")
    monkeypatch.setenv("OTHER", "private")
    config = f'{OFFLINE}[{table}.env]\nA = "${{SECRET}}"\nB = "${{OTHER:-default}}"'
    task = task_folder({"task.toml": config, "tests/test.sh": reward_if('[[ "$A $B $SECRET" == "s3 default " ]]')})
    with pytest.raises(InputError, match="--allow-env SECRET"):
        gym.make(FOLDER_ID, path=task)
    assert reward_after(make(FOLDER_ID, path=task, host_variables=["SECRET"])) == 1
    monkeypatch.delenv("SECRET")
    with pytest.raises(InputError, match="allowed but not set"):
        gym.make(FOLDER_ID, path=task, host_variables=["SECRET"])


@pytest.mark.parametrize("options", [{"network": "off"}, {"host_variables": "KEY"}, {"host_variables": [1]}])
def test_bad_options(task_folder, options):
    with pytest.raises(InputError, match=f"{min(options)} must be"):
        gym.make(FOLDER_ID, path=task_folder(), **options)


ROUTED = "[[ $(tail -n+2 /proc/net/route) ]]"


@pytest.mark.parametrize("mode", ['"public"', '"allowlist"\nallowed_hosts = ["a.invalid"]'])
def test_the_user_can_switch_the_network_off(play, mode):
    config = f'[environment]\nnetwork_mode = {mode}\n[verifier]\nnetwork_mode = "public"'
    env = play({"task.toml": config, "tests/test.sh": reward_if(f"! {ROUTED}")}, network=False)
    env.reset(seed=0)
    assert (env.step(ROUTED)[4]["exit_code"], env.step("submit")[1]) == (1, 1)


@pytest.mark.network
@pytest.mark.parametrize(("agent", "verifier"), [("no-network", "public"), ("public", "no-network")])
def test_each_phase_has_its_network(play, backend, local_network, agent, verifier):
    config = f'[agent]\nnetwork_mode = "{agent}"\n[verifier]\nnetwork_mode = "{verifier}"'
    env = play({"task.toml": config, "tests/test.sh": reward_if(ROUTED)})
    if backend == "docker":
        with pytest.raises(SandboxError, match="changes between phases"):
            env.reset(seed=0)
        return
    env.reset(seed=0)
    assert (env.step(ROUTED)[4]["exit_code"] == 0, env.step("submit")[1]) == (agent == "public", verifier == "public")


def test_what_harbor_tells_a_harness_is_in_the_instruction(task_folder):
    config = '[environment]\nskills_dir = "/skills"\n[[environment.mcp_servers]]\nname = "m"\nurl = "http://m:1"'
    instruction = FolderTask(task_folder({"task.toml": config})).instruction
    assert all(part in instruction for part in ("Add up", "/skills", "http://m:1"))


def test_harborignore_and_links_within_the_task(play, task_folder):
    files = {"tests/.harborignore": "*.log\n!kept.log\nnotes/\n", "tests/notes/a": "", "shared/data": "400"}
    files |= {"tests/a.log": "", "tests/kept.log": ""}
    files["tests/test.sh"] = reward_if(
        '[[ $(echo /tests/* $(</tests/in/data)) == "/tests/in /tests/kept.log /tests/test.sh 400" ]]'
    )
    os.symlink("../shared", task_folder(files) / "tests/in")
    assert reward_after(play(files)) == 1


@pytest.mark.parametrize(("name", "size"), [("environment/huge", 9 << 30), ("tests/huge", 600 << 20)])
def test_absurd_sizes_are_refused(task_folder, name, size):
    task = task_folder({name: ""})
    os.truncate(task / name, size)
    with pytest.raises(InputError, match="over the limit"):
        gym.make(FOLDER_ID, path=task)


def test_any_path_will_do(make, task_folder, backend, images_work):
    task = task_folder(
        {
            "tests/données 1.txt": "400",
            "tests/test.sh": reward_if("cmp=$(<'/tests/données 1.txt'); [[ $(<sum.txt) == $cmp ]]"),
        },
        name="my tasks/$(合计) 'x'",
    )
    assert solve(make(FOLDER_ID, path=task, backend=backend))[1] == 1


ENTRYPOINT = TaskFolders.DOCKERFILE + 'COPY start.sh /\nENTRYPOINT ["/start.sh"]\n'
START = '#!/bin/bash\nsleep 0.3\necho up >/tmp/state\nexec "$@"\n'


def test_a_windows_checkout_has_its_scripts_mended_in_the_image(play):
    files = {"environment/Dockerfile": ENTRYPOINT, "environment/start.sh": START}
    env = play({name: text.replace("\n", "\r\n") for name, text in files.items()})
    env.reset(seed=0)
    assert env.step("cat /tmp/state")[0] == "up\n"


@pytest.mark.parametrize(
    ("script", "mode", "cause"), [(START, 644, "run bit"), (START.replace("\n", "\r\n"), 755, "CRLF")]
)
def test_an_entrypoint_that_cannot_run_is_named(play, script, mode, cause):
    env = play({"environment/Dockerfile": f"{ENTRYPOINT}RUN chmod {mode} /start.sh\n", "environment/start.sh": script})
    with pytest.raises(SandboxError, match=cause):
        env.reset(seed=0)


def test_the_images_locale_is_left_alone(play):
    env = play({"tests/test.sh": reward_if("[[ ! $LANG ]]")})
    env.reset(seed=0)
    assert (env.step("echo é $LANG")[0], env.step("submit")[1]) == ("é\n", 1)


def test_named_rewards_are_in_info(play):
    info = end_after(play({"tests/test.sh": """echo '{"a": 1, "b": 0.5}' >/logs/verifier/reward.json"""}))[4]
    assert (info["rewards"], info["checks"]) == ({"a": 1, "b": 0.5}, {"a": True, "b": False})
