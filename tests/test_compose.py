import json
import os
import socket
import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import pytest
from support import DEBIAN, FOLDER_ID, OFFLINE, eventually, need, reward_after, reward_if, solve

from terminal_gym import InputError, SandboxError
from terminal_gym.sandbox.docker import compose, engine
from terminal_gym.tasks.folders.interpolation import fill
from terminal_gym.tasks.folders.task import FolderTask

FILE = "environment/docker-compose.yaml"
FETCH = "python3 -c \"import urllib.request as web; print(web.urlopen('http://{}/number').read().decode())\""
WITH_A_SERVER = {
    "environment/Dockerfile": DEBIAN,
    "environment/site/number": "400",
    FILE: """
    services:
      main:
        depends_on: {web: {condition: service_healthy}}
        volumes: ["./site:/shared"]
      web:
        build: .
        container_name: old-name
        command: [sh, -c, 'test "$$WORD" = "a\\$$b" && exec python3 -m http.server -d /site 80']
        environment: {WORD: a$$b}
        ports: ["80:80"]
        volumes: ["./site:/site", "./absent:/scratch"]
        healthcheck: {test: [CMD, bash, -c, ": </dev/tcp/localhost/80"], interval: 1s, retries: 30}
    """,
    "solution/solve.sh": f"{FETCH.format('web')} >sum.txt",
    "tests/test.sh": reward_if(f"[[ $(<sum.txt) == $({FETCH.format('old-name')}) ]]"),
}


@pytest.fixture
def compose_works(docker):
    need(compose.problem())


def leftovers(pid):
    with closing(engine.connect()) as api:
        return api.containers(all=True, filters={"label": f"terminal-gym={pid}"})


@pytest.mark.docker
def test_services_are_reached_by_name_and_leave_nothing(make, task_folder, compose_works):
    task = task_folder(WITH_A_SERVER)
    env, other = make(FOLDER_ID, path=task), make(FOLDER_ID, path=task)
    other.reset(seed=0)
    other.step("printf 7 >/shared/number")
    assert other.step(FETCH.format("web"))[0] == "7\n"
    assert (solve(env)[1], other.step("submit")[1]) == (1, 0)
    assert (task / "environment/site/number").read_text() == "400"
    assert not leftovers(os.getpid())


@pytest.mark.docker
@pytest.mark.parametrize("network", [True, False])
def test_without_a_network_not_even_the_host_answers(make, task_folder, compose_works, network):
    env = make(FOLDER_ID, path=task_folder(WITH_A_SERVER | {"task.toml": ""}), network=network)
    env.reset(seed=0)
    bridge = env.step("getent hosts web")[0].split()[0].rpartition(".")[0] + ".1"
    with socket.create_server(("", 0)) as server:
        reached = env.step(f"timeout 2 bash -c ': </dev/tcp/{bridge}/{server.getsockname()[1]}'")[4]["exit_code"] == 0
    assert reached == network


@pytest.mark.docker
def test_a_separate_verifier_gets_a_services_files(make, task_folder, compose_works):
    config = f"""artifacts = [{{ source = "/tmp/copy", service = "web" }}]\n{OFFLINE}
        [verifier]\nenvironment_mode = "separate"
        [[verifier.collect]]\nservice = "web"\ncommand = "cp /site/number /tmp/copy"
    """
    files = {"task.toml": config, "tests/test.sh": reward_if("[[ $(</tmp/copy) == 7 ]]")}
    files["tests/Dockerfile"] = "FROM scratch\nADD rootfs.tar /\nCOPY test.sh /tests/\nRUN chmod +x /tests/*\n"
    assert reward_after(make(FOLDER_ID, path=task_folder(WITH_A_SERVER | files)), "echo 7 >/shared/number") == 1


@pytest.mark.docker
def test_a_killed_trainer_leaves_no_service(task_folder, compose_works):
    trainer = f"import gymnasium as gym, sys; env = gym.make('terminal_gym:{FOLDER_ID}', path=sys.argv[1])"
    argv = [sys.executable, "-c", f"{trainer}; env.reset(); print(flush=True); input()", task_folder(WITH_A_SERVER)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(leftovers(process.pid)) == 3
        process.kill()
    assert eventually(lambda: not leftovers(process.pid), 60)


@pytest.mark.docker
def test_a_service_that_fails_shows_its_log(make, task_folder, compose_works):
    services = {"main": {"depends_on": {"db": {"condition": "service_completed_successfully"}}}}
    services["db"] = {"build": ".", "command": "sh -c 'echo the cause; exit 3'"}
    with pytest.raises(SandboxError, match="db: the cause"):
        make(FOLDER_ID, path=task_folder({FILE: json.dumps({"services": services})})).reset(seed=0)
    assert not leftovers(os.getpid())


def test_local_refuses_services_by_name(make, task_folder):
    with pytest.raises(SandboxError, match="needs Docker Compose, for main, web"):
        make(FOLDER_ID, path=task_folder(WITH_A_SERVER), backend="local").reset(seed=0)


def test_one_service_runs_anywhere(play, monkeypatch):
    monkeypatch.setenv("SECRET", "private")
    main = {"build": {"context": "${CONTEXT_DIR}", "args": ["WORD=built"]}, "working_dir": "/tmp", "env_file": "vars"}
    main |= {"environment": ["A=${SECRET:-none}", "SECRET"], "command": "sh -c 'echo up >/up; sleep infinity'"}
    dockerfile = "FROM scratch\nADD rootfs.tar /\nARG WORD\nENV WORD=$WORD\n"
    files = {FILE: json.dumps({"services": {"main": main}}), "environment/vars": "B='b c' # why\r\n"}
    env = play(files | {"environment/Dockerfile": dockerfile})
    env.reset(seed=0)
    assert env.step("echo $PWD $WORD $A $B $SECRET $(</up)")[0] == "/tmp built none b c up\n"


@pytest.mark.parametrize(
    ("service", "top", "message"),
    [
        ({"privileged": True}, {}, "services.web.privileged"),
        ({"cap_add": ["SYS_ADMIN"]}, {}, "cap_add"),
        ({"network_mode": "host"}, {}, "network_mode: host"),
        ({"extra_hosts": ["out:host-gateway"]}, {}, "host-gateway"),
        ({"pid": "host"}, {}, "web.pid"),
        ({"volumes": ["/etc:/host"]}, {}, "outside the task"),
        ({"volumes": [{"type": "bind", "source": "../..", "target": "/up"}]}, {}, "outside the task"),
        ({"volumes": ["~/.ssh:/keys"]}, {}, "the host's ~/.ssh"),
        ({"env_file": "/etc/passwd"}, {}, "outside the task"),
        ({"build": "/"}, {}, "outside the task"),
        ({"environment": ["A=${TOKEN:?}"]}, {}, "--allow-env TOKEN"),
        ({"deploy": {"resources": {"reservations": {"devices": ["gpu"]}}}}, {}, "devices"),
        ({"volumes": 5}, {}, "not a valid Compose file"),
        ({}, {"volumes": {"v": {"driver_opts": {"device": "/"}}}}, "volumes.v.driver_opts"),
        ({}, {"networks": {"n": {"external": True}}}, "networks.n.external"),
        ({}, {"include": ["/other.yaml"]}, "include"),
    ],
)
def test_what_would_reach_the_host_is_refused(task_folder, service, top, message):
    model = {"services": {"web": {"image": "some", **service}}, **top}
    with pytest.raises(InputError, match=message):
        gym.make(FOLDER_ID, path=task_folder({FILE: json.dumps(model)}))


def test_the_main_services_limits_are_the_sandboxs(task_folder):
    model = {"services": {"main": {"deploy": {"resources": {"limits": {"memory": "1.5G", "cpus": "0.5"}}}}}}
    limits = FolderTask(task_folder({FILE: json.dumps(model)})).spec.limits
    assert (limits.memory_mb, limits.cpus) == (1536, 0.5)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("$A ${A} $$A ${NO}.", "a a $A ."),
        ("${NO:-x} ${EMPTY:-x} ${EMPTY-x}.", "x x ."),
        ("${A:+x} ${NO+x} ${EMPTY+x} ${NO:-${A}}", "x  x a"),
    ],
)
def test_variables(text, filled):
    assert fill(text, {"A": "a", "EMPTY": ""}) == filled
