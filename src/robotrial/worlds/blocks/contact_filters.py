"""The pairs of a link and another thing whose contacts `--track-collisions` reports one by one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks.physics.indices import LINK_NAMES

TABLE_NAME = "workspace_table"


@dataclass(frozen=True)
class ContactFilters:
    """Each of the `links` is paired with each of the `targets`: the table, a block or another link."""

    links: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()

    @classmethod
    def of(cls, body_names: Sequence[str], prim_paths: Sequence[str]) -> "ContactFilters":
        """The filters of ToyBlocks' two options. Of a path such as {ENV_REGEX_NS}/block_a, the last part counts.

        Raises:
            InputError: If only one of the two is given, or if a body is no link of the robot.
        """
        if bool(body_names) != bool(prim_paths):
            raise InputError("--collision-filter-body-names and --collision-filter-prim-paths make pairs. Give both.")
        for name in body_names:
            if name not in LINK_NAMES:
                raise unknown("link", name, LINK_NAMES)
        targets = [path.rpartition("/")[-1] for path in prim_paths]
        return cls(links=tuple(dict.fromkeys(body_names)), targets=tuple(dict.fromkeys(targets)))

    def check_targets(self, block_names: Collection[str]) -> None:
        """Raise `InputError` for a target that is neither the table, nor a link, nor one of these blocks."""
        known = [TABLE_NAME, *block_names, *LINK_NAMES]
        for name in self.targets:
            if name not in known:
                raise unknown("target of --collision-filter-prim-paths", name, known)
