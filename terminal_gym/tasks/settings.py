"""Workplaces. A setting is a graph of entities, and a task is a walk along its links."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from terminal_gym.tasks.parts import Entity, Role


@dataclass(frozen=True)
class Setting:
    """A task starts at the first name of the first entity. `links` go from noun to nouns."""

    opening: str
    entities: tuple[Entity, ...]
    links: Mapping[str, tuple[str, ...]]

    def entity(self, noun: str) -> Entity:
        return next(entity for entity in self.entities if entity.noun == noun)


def _entity(noun: str, role: Role, names: str) -> Entity:
    return Entity(noun, role, tuple(names.split()))


def _numbered(*prefixes: str) -> str:
    return " ".join(f"{prefix}-{number:02d}" for prefix in prefixes for number in range(1, 9))


SETTINGS = {
    "shop@1": Setting(
        "The online shop had a bad day, and we need to trace it to its source for the incident review.",
        (
            _entity(
                "service",
                Role.MACHINE,
                "gateway checkout catalogue payments search shipping inventory reviews coupons returns mailer tax",
            ),
            _entity("host", Role.MACHINE, _numbered("web", "app", "batch")),
            _entity(
                "reseller",
                Role.ACCOUNT,
                "alder birch cedar elder fir hazel juniper larch maple poplar rowan spruce walnut willow",
            ),
            _entity(
                "supplier",
                Role.ACCOUNT,
                "basalt chalk flint gneiss granite jasper marble onyx pumice quartz shale slate topaz",
            ),
        ),
        {
            "service": ("host", "reseller", "supplier"),
            "host": ("service", "reseller"),
            "reseller": ("service", "supplier"),
            "supplier": ("service", "reseller"),
        },
    ),
    "lab@1": Setting(
        "The sequencing lab went far over its computing budget, and we need to know where the trouble began.",
        (
            _entity(
                "project",
                Role.ACCOUNT,
                "atlas barley coral diatom finch gecko kelp lichen moth newt orchid sorghum tardigrade yeast",
            ),
            _entity(
                "pipeline",
                Role.MACHINE,
                "align annotate assemble basecall dedupe demux methyl phase polish quantify trim variants",
            ),
            _entity("node", Role.MACHINE, _numbered("cpu", "gpu", "mem")),
            _entity(
                "team",
                Role.ACCOUNT,
                "botany cancer ecology evolution genetics immunology marine microbes neuro soil virology zoology",
            ),
        ),
        {
            "project": ("pipeline", "node", "team"),
            "pipeline": ("node", "project", "team"),
            "node": ("pipeline", "project", "team"),
            "team": ("project", "pipeline"),
        },
    ),
}
