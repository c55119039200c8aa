"""Stored formats: each has a version, and an older one is migrated as it is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .errors import LogitlabError
from .types import Tree

type Migration = Callable[[Tree], Tree]


def migrated(tree: Tree, migrations: Sequence[Migration], origin: object) -> Tree:
    """`tree` in today's format. The first migration takes version 1 to 2, and so on."""
    version, latest = tree["format_version"], len(migrations) + 1
    if type(version) is not int or not 1 <= version <= latest:
        raise LogitlabError(
            f"{origin} has format version {version}, and this logitlab reads up to version "
            f"{latest}. Upgrade logitlab."
        )
    for migrate in migrations[version - 1 :]:
        try:
            tree = migrate(tree)
        except LookupError, TypeError, ValueError, AttributeError:
            raise LogitlabError(
                f"{origin} is damaged: parts are missing or do not agree."
            ) from None
    return {key: value for key, value in tree.items() if key != "format_version"}


@cache
def adapter_for(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@dataclass(frozen=True)
class JsonFormat[T]:
    """A file that holds one typed value."""

    name: str
    kind: type[T]
    migrations: Sequence[Migration] = ()
    indent: int | None = None

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.kind)

    def write(self, value: T) -> bytes:
        tree = self._adapter.dump_python(value, mode="json")
        versioned = {"format_version": len(self.migrations) + 1, **tree}
        return adapter_for(dict).dump_json(versioned, indent=self.indent)

    def read(self, data: bytes, origin: object = None) -> T:
        origin = origin or self.name
        try:
            tree = adapter_for(dict).validate_json(data)
        except ValidationError:
            tree = {}
        if "format_version" not in tree:
            raise LogitlabError(f"{origin} is not a whole {self.name}: it is cut off or damaged.")
        try:
            return self._adapter.validate_python(migrated(tree, self.migrations, origin))
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{part}." for part in problem["loc"])
            reason = problem["msg"].removeprefix("Value error, ")
            where = f" at {place[:-1]}" if place else ""
            raise LogitlabError(f"{origin} is damaged{where}: {reason}.") from None
