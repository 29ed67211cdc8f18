"""Whatever our parsers are given, they return something usable or raise the error that they promise."""

import copy
import json
import math
import re
import shutil
import tomllib
from contextlib import suppress
from datetime import date

import pytest
import tomli_w
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import SEED_ID

from terminal_gym import InputError, parse_id
from terminal_gym.ids import EnvId
from terminal_gym.registry import CATALOGUE
from terminal_gym.tasks import library, lineage
from terminal_gym.tasks.base import NoVerdict
from terminal_gym.tasks.folders import interpolation
from terminal_gym.tasks.folders.task import FolderTask
from terminal_gym.tasks.genome import Genome, Pair
from terminal_gym.tasks.grading import rewards
from terminal_gym.tasks.reading import validate
from terminal_gym.tasks.settings import SETTINGS

GONE = ...
HUGE = "9" * 400
ODD = [GONE, None, True, False, 0, -1, 1.5, 10**400, math.inf, math.nan, [], {}, [[]], [1], {"a": None}]
ODD += ["", " ", "a b", "..", "/", "~", "a\0", "a\n", "\ud800", "${UNSET}", "${UNSET:?}", HUGE, f"{HUGE}G"]
ODD += [date(2026, 1, 1)]
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
anything = (
    st.sampled_from(ODD) | scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.text(max_size=3), scalars)
)


def fewer(divisor):
    return settings(max_examples=settings().max_examples // divisor)


def joined(*pieces, max_size=10):
    return st.lists(st.sampled_from(pieces), max_size=max_size).map("".join)


def places(data):
    """The dotted path of every value in a document."""
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield from (str(key), *(f"{key}.{place}" for place in places(value)))


def edits_of(document, values=anything):
    return st.dictionaries(st.sampled_from([*places(document)]), values, min_size=1, max_size=2)


def edited(document, edits):
    """Later places go first, so that no edit takes another's place away."""
    document, order = copy.deepcopy(document), [*places(document)]
    for place in sorted(edits, key=order.index, reverse=True):
        value = document
        for word in place.split("."):
            parent, key = value, int(word) if isinstance(value, list) else word
            value = parent[key]
        if edits[place] is GONE:
            del parent[key]
        else:
            parent[key] = edits[place]
    return document


# IDs

ID_PIECES = ("a", ".", "_", "-", "0", "-g01", "-g100", "-seed", "-k", "-k2", "-v0", "-g01-seed-k2-v0")
counts = st.integers(1, 12) | st.integers(1, 999_999)
ids = st.builds(
    EnvId,
    joined(*ID_PIECES, max_size=6).filter(bool),
    st.just(0) | counts,
    st.sampled_from(["seed", "length", "scenario", "skill", "g", "k", "v"]),
    counts,
    st.just(0) | counts,
)


@fewer(2)
@given(ids, st.sampled_from(["", "terminal_gym:"]))
def test_an_id_round_trips_even_if_its_name_looks_like_a_suffix(parts, prefix):
    assert parse_id(f"{prefix}{parts}") == parts


@fewer(2)
@given(
    ids.map(str), st.integers(0, 30), st.integers(0, 2), joined(*ID_PIECES, "-k1", "\n", "٣", max_size=2) | st.text()
)
@example(SEED_ID, 3, 0, "-k1")
@example(SEED_ID, 1, 0, "0")
@example(SEED_ID, 0, 0, "\n")
def test_any_text_prints_back_or_is_no_id(env_id, from_end, cut, insert):
    at = max(len(env_id) - from_end, 0)
    for text in (insert, env_id[:at] + insert + env_id[at + cut :]):
        with suppress(InputError):
            assert str(parse_id(text)) == text.removeprefix("terminal_gym:")


# Task folders

TOML = tomllib.loads("""
    version = "1.0"
    multi_step_reward_strategy = "final"
    artifacts = ["/app/out", { source = "/app/data", exclude = ["*.tmp"], service = "main" }]
    agent = { timeout_sec = 90, user = "worker", network_mode = "no-network" }
    verifier = { timeout_sec = 30.5, user = 0, env = { KEY = "${KEY:-x}" }, collect = [{ command = "sync" }] }
    solution.env.FAST = "1"
    steps = [
        { name = "one", min_reward = 0.5, agent.timeout_sec = 10, healthcheck.command = "true" },
        { name = "two", min_reward.style = 1, verifier.environment.memory_mb = 512 },
    ]
    [environment]
    docker_image = "debian:12"
    os = "Linux"
    workdir = "/app"
    build_timeout_sec = 60
    cpus = 2
    gpus = 0
    memory = "2G"
    storage_mb = 4096
    allow_internet = true
    env.LANG = "C"
    skills_dir = "/skills"
    mcp_servers = [{ name = "db", command = "serve", args = ["-q"] }]
    healthcheck = { command = "true", interval_sec = 1, timeout_sec = 2, start_period_sec = 0, retries = 2 }
""")
YAML = yaml.safe_load("""
    task:
      instruction: Add up.
      parser_name: pytest
      run_tests_in_same_shell: true
      max_agent_timeout_sec: 90
      max_test_timeout_sec: 30.5
    solution: [{command: serve &, min_timeout_sec: 1, max_timeout_sec: 5}, {command: C-c, append_enter: false}]
""")
COMPOSE = yaml.safe_load("""
    services:
      main:
        build: {context: ., dockerfile: Dockerfile, args: [A=1], target: last}
        command: sleep '1 d'
        entrypoint: [env]
        working_dir: /app
        user: 1000
        environment: {A: $FROM_FILE, B: null}
        env_file: [.env, {path: absent, required: false}]
        deploy: {resources: {limits: {cpus: "1.5", memory: $MEMORY}}}
        healthcheck: {test: [CMD, "true"], interval: 1m30s, start_period: 5ms, retries: 2}
        depends_on: [db]
        volumes: ["./data:/data", {type: tmpfs, target: /run}]
      db:
        image: postgres:16
        container_name: store
        network_mode: bridge
        tmpfs: /tmp:size=1m
        networks: {back: {aliases: [sql]}}
        volumes: [{source: kept, target: /var/lib}]
    networks: {back: {internal: true}}
    volumes: {kept: null}
""")
COMPOSE_FILE = "environment/docker-compose.yaml"
HARBOR = {"task.toml": "", "environment/Dockerfile": "FROM scratch\n", "environment/.env": "FROM_FILE=1\n"}
HARBOR |= {"tests/test.sh": "", "solution/solve.sh": ""}
HARBOR |= {f"{folder}instruction.md": "Add up.\nThen stop, café.\n" for folder in ("", "steps/one/", "steps/two/")}
TERMINAL_BENCH = {"Dockerfile": "FROM scratch\n", "run-tests.sh": ""}

toml_values = st.sampled_from([*ODD, "allowlist", "separate", "1.5g", "1K"]) | scalars
toml_values = toml_values.filter(lambda value: value not in (None, {"a": None}, "\ud800"))


def harbor_task(config):
    return HARBOR | {"task.toml": tomli_w.dumps(config)}


def terminal_bench_task(documents):
    return TERMINAL_BENCH | {f"{name}.yaml": yaml.safe_dump(documents.get(name)) for name in YAML}


def compose_task(model):
    return HARBOR | {COMPOSE_FILE: yaml.safe_dump(model)}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Reads these files as a task, always at the same path. Scripts are empty, however the rest is saved."""
    root = tmp_path_factory.mktemp("parsers")

    def load(files, encoding="utf-8", newline="\n"):
        shutil.rmtree(root)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding=encoding if text else "utf-8", newline=newline)
        return FolderTask(root).definition

    return load


def assert_usable_or_refused(load, files):
    """What is accepted can be handed to a backend: no value is left to fail when the sandbox starts."""
    try:
        definition = load(files)
    except InputError as error:
        assert "parsers" in str(error), "the message names neither the file nor the task"
        return
    machine, spec = definition.machine, definition.machine.spec
    words = [*spec.env, *spec.env.values(), *(machine.command or ()), *(machine.entrypoint or ())]
    words += [word for word in (spec.workdir, machine.user, spec.image.target) if word is not None]
    assert all(isinstance(word, str) and b"\0" not in word.encode() for word in words)
    assert spec.workdir is None or spec.workdir.startswith("/")
    assert 16 <= spec.limits.memory_mb <= 1 << 22
    assert spec.limits.cpus is None or 0 < spec.limits.cpus <= 4096
    for step in definition.steps:
        assert step.instruction.strip().encode()
        assert step.seconds > 0
        assert 0 < step.grading.seconds < math.inf
        assert not any(map(math.isnan, step.min_rewards.values()))


@fewer(4)
@given(edits_of(TOML, toml_values))
@example({"environment.memory": f"{HUGE}G"})
@example({"steps.0.min_reward": math.nan})
def test_any_task_toml_is_usable_or_refused(load, edits):
    assert_usable_or_refused(load, harbor_task(edited(TOML, edits)))


@fewer(4)
@given(edits_of(YAML))
@example({"task.instruction": "\ud800"})
def test_any_task_yaml_is_usable_or_refused(load, edits):
    assert_usable_or_refused(load, terminal_bench_task(edited(YAML, edits)))


@fewer(5)
@given(edits_of(COMPOSE))
@example({"services.main.deploy.resources.limits.memory": HUGE})
@example({"services.main.deploy.resources.limits.memory": "9" * 30})
@example({"services.main.deploy.resources.limits.cpus": -1})
@example({"services.main.working_dir": 1.5})
@example({"services.main.build.target": [1]})
@example({"services.main.command": "a\0"})
@example({"services.main.environment.A": "\ud800"})
def test_any_compose_file_is_usable_or_refused(load, edits):
    assert_usable_or_refused(load, compose_task(edited(COMPOSE, edits)))


@fewer(16)
@given(st.sets(st.sampled_from([f"services.main.{key}" for key in COMPOSE["services"]["main"] if key != "command"])))
@example({"services.main.user"})
def test_a_compose_key_without_a_value_is_as_good_as_absent(load, keys):
    empty, absent = (load(compose_task(edited(COMPOSE, dict.fromkeys(keys, value)))) for value in (None, GONE))
    assert empty == absent


SYNTAX = ("a", "1", "0x_", "2026-13-01", " ", "\n", "\t", ": ", " = ", "- ", "? ", ",", "#", "|", *"[]{}'\"", "<<: ")
SYNTAX += ("&a ", "*a", "!!int ", "!!bool ", "!!timestamp ", "!!binary ", "!!set ", "!!pairs ", '"\\UFFFFFFFF"', "\0")
STARTS = {"task.toml": "[agent]\nuser = ", "task.yaml": "instruction: ", COMPOSE_FILE: "services:\n main:\n  user: "}


@fewer(4)
@given(st.sampled_from([*STARTS]), joined(*SYNTAX, max_size=5))
@example("task.yaml", "!!int ")
@example("task.yaml", "!!bool a")
@example("task.yaml", "!!timestamp a")
@example("task.yaml", '"\\UFFFFFFFF"')
@example(COMPOSE_FILE, "&a [*a]")
@example(COMPOSE_FILE, "[&0 a, " + "".join(f"&{n + 1} {'[' * 20}*{n}{']' * 20}, " for n in range(55)) + "]")
def test_any_syntax_is_usable_or_refused(load, name, text):
    assert_usable_or_refused(load, (TERMINAL_BENCH if name == "task.yaml" else HARBOR) | {name: STARTS[name] + text})


@pytest.mark.parametrize("form", ["[{a: %s}]", "!!pairs [a: %s]"])
def test_aliases_cannot_stand_for_a_huge_file(load, form):
    levels = "[&0 a, " + "".join(f"&{n + 1} [*{n}, *{n}], " for n in range(18)) + "]"
    with pytest.raises(InputError, match="over the limit"):
        load(HARBOR | {COMPOSE_FILE: STARTS[COMPOSE_FILE] + form % levels})


@fewer(10)
@given(
    st.integers(1, 4096), st.sampled_from([("{}G", 1), ("{}.0 g", 1), ("{}M", 1024), ("{}k", 1 << 20)]), st.booleans()
)
def test_old_spellings_mean_the_same(load, gigabytes, unit, is_open):
    size, megabytes = unit[0].format(gigabytes * unit[1]), gigabytes * 1024
    old = {"memory": size, "storage": size, "allow_internet": is_open}
    new = {"memory_mb": megabytes, "storage_mb": megabytes, "network_mode": "public" if is_open else "no-network"}
    definition = load(harbor_task({"environment": old}))
    assert definition == load(harbor_task({"environment": new}))
    spec = definition.machine.spec
    assert (spec.limits.memory_mb, spec.limits.disk_mb, spec.network) == (megabytes, megabytes, is_open)


@fewer(8)
@given(
    st.sampled_from([harbor_task(TOML), terminal_bench_task(YAML), compose_task(COMPOSE)]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_how_the_files_were_saved_does_not_matter(load, files, encoding, newline):
    assert load(files, encoding, newline) == load(files)


# Compose's variables

VARIABLES = {"SET": "v$SET${EMPTY}", "EMPTY": ""}
names = st.sampled_from(["SET", "EMPTY", "UNSET"])


def with_operator(name, operator, word):
    is_set = bool(VARIABLES.get(name)) if ":" in operator else name in VARIABLES
    if_set, if_not = (word[1], "") if "+" in operator else (VARIABLES.get(name), word[1])
    return f"${{{name}{operator}{word[0]}}}", if_set if is_set else if_not


#: Pairs of a template and what the Compose specification makes of it.
templates = st.recursive(
    st.sampled_from([("a", "a"), (":-", ":-"), ("\n", "\n"), ("{a}", "{a}"), ("$$", "$"), ("$${SET}", "${SET}")])
    | names.map(lambda name: (f"${{{name}}}", VARIABLES.get(name, "")))
    | st.builds(lambda name, end: (f"${name}{end}", VARIABLES.get(name, "") + end), names, st.sampled_from("/é")),
    lambda inner: (
        st.builds(with_operator, names, st.sampled_from(["-", ":-", "+", ":+"]), inner)
        | st.builds(lambda left, right: (left[0] + right[0], left[1] + right[1]), inner, inner)
    ),
    max_leaves=6,
)


@fewer(2)
@given(templates)
@example(("${UNSET:-${EMPTY:-${UNSET-a}}}${EMPTY:-${EMPTY:-${EMPTY:-a}}}", "aa"))
@example(("$EMPTYé", "é"))
@example(("${SET:+a${EMPTY?}}${EMPTY-${UNSET?}}", "a"))
def test_variables_are_filled_in_as_compose_does(pair):
    template, value = pair
    assert interpolation.fill({"$SET": [template, 1]}, VARIABLES) == {"$SET": [value, 1]}


@given(
    joined("$", "${", "{", "}", "SET", "UNSET", ":", "-", "+", "?") | st.text().filter(lambda text: "\0" not in text)
)
def test_any_text_can_be_filled_in_or_escaped(text):
    assert interpolation.fill(text.replace("$", "$$"), VARIABLES) == text
    try:
        assert isinstance(interpolation.fill(text, VARIABLES), str)
    except interpolation.Required as name:
        assert re.search(rf"\$\{{{name}:?\?", text)


# Reward files

finite = st.floats(allow_nan=False, allow_infinity=False)
numbers = st.sampled_from([0, 1, 0.5, 1e308, 10**400, math.inf, math.nan]) | scalars
reward_files = (
    st.binary(max_size=12)
    | joined("1", "0", ".", "-", "e999", "nan", "inf", " ", "\n", "\ufeff", *'{}[]":', max_size=4).map(str.encode)
    | st.dictionaries(st.sampled_from(["reward", "a", "b"]), numbers).map(lambda named: json.dumps(named).encode())
)


@fewer(2)
@given(st.sampled_from(["reward.txt", "reward.json"]), reward_files)
@example("reward.txt", b"nan")
@example("reward.json", b"{}")
@example("reward.json", b'{"a": 1e308, "b": 1e308}')
@example("reward.json", b"[" * 100_000)
def test_any_reward_file_gives_a_finite_score_or_no_verdict(name, content):
    with suppress(NoVerdict):
        verdict = rewards.parse(name, content)
        assert all(
            type(value) is float and math.isfinite(value) for value in (verdict.score, *verdict.rewards.values())
        )
        assert min(verdict.rewards.values()) - 1e-9 <= verdict.score <= max(verdict.rewards.values()) + 1e-9


@fewer(2)
@given(finite, st.sampled_from(["{}", "{}\n", "\ufeff {}\r\n"]))
def test_a_reward_is_read_as_it_was_written(score, form):
    assert rewards.parse("reward.txt", form.format(score).encode()).score == score
    assert rewards.parse("reward.json", form.format(json.dumps({"other": 7, "reward": score})).encode()).score == score


# Genomes and records

SKILLS, SCENARIOS = library.skills_in(), library.scenarios_in()
RECORD_FILE = next(CATALOGUE.glob("log-triage/g03-*.json"))
RECORD = json.loads(RECORD_FILE.read_text())
json_values = anything.filter(lambda value: not isinstance(value, date))


@st.composite
def genomes(draw):
    """A walk along a setting's links, with parts that suit each step."""
    name = draw(st.sampled_from([*SETTINGS]))
    setting, stages = SETTINGS[name], []
    about = setting.entities[0]
    for number in range(draw(st.integers(1, 3))):
        finds = setting.entity(draw(st.sampled_from(setting.links[about.noun])))
        suited = [key for key, skill in SKILLS.items() if about.role in skill.about and finds.role in skill.finds]
        skill = SKILLS[key := draw(st.sampled_from(suited))]
        scenario = draw(st.sampled_from([key for key, it in SCENARIOS.items() if skill.material.format in it.accepts]))
        genes = [gene for gene in skill.genes if draw(st.booleans())]
        stages.append(Pair(name=f"s{number}", skill=key, genes=genes, scenario=scenario, finds=finds.noun))
        about = finds
    return Genome(setting=name, stages=stages)


@fewer(8)
@given(genomes(), genomes(), st.text(), st.booleans())
def test_a_record_round_trips_and_its_digest_tells_genomes_apart(genome, other, change, without_defaults):
    digest = lineage.digest(genome, None)
    record = lineage.Record(**RECORD | {"genome": genome, "digest": digest, "change": change})
    assert lineage.parse_record(record.model_dump_json(exclude_defaults=without_defaults), RECORD_FILE) == record
    for second in (other, genome.model_copy(update={"table": 2})):
        assert (lineage.digest(second, None) == digest) == (second == genome)


@fewer(2)
@given(edits_of(RECORD, json_values), st.none() | st.integers(0, 1000))
@example({"id": f"?-{RECORD_FILE.stem}"}, None)
@example({"difficulty": math.nan}, None)
@example({"genome.stages.0.finds": "team"}, None)
def test_a_damaged_record_is_named_or_still_holds_its_task(edits, length):
    try:
        record = lineage.parse_record(json.dumps(edited(RECORD, edits))[:length], RECORD_FILE)
    except InputError as error:
        assert str(RECORD_FILE) in str(error)
    else:
        assert record.genome == Genome(**RECORD["genome"])
        assert lineage.parse_record(record.model_dump_json(), RECORD_FILE) == record


@fewer(2)
@given(edits_of(RECORD["genome"], st.sampled_from([GONE, "", "host", "team", *SETTINGS, *SKILLS, *SCENARIOS, [], 2])))
def test_any_genome_makes_a_task_or_is_refused(edits):
    with suppress(InputError):
        genome = validate(Genome, edited(RECORD["genome"], edits), "genome", "mend it")
        assert lineage.build_task(genome, None).reference_actions()


@fewer(16)
@given(genomes(), st.integers(0, 1 << 64))
def test_a_genome_that_fits_draws_the_same_data_twice(genome, seed):
    def made(genome):
        task = lineage.build_task(genome, None)
        return task.instruction, task.reference_actions(), [(stage.case, stage.layout) for stage in task.draw(seed)[0]]

    assert made(genome) == made(Genome.model_validate_json(genome.model_dump_json()))
