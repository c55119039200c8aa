"""Where a run came from: the git commit of the working folder, and its data without any rows."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..base.wording import shorten
from ..tables.columns import Column

_SCHEMA_CHARACTERS = 60_000  # MLflow holds 65,535
_TYPES = {"number": "double", "date": "datetime"}


@dataclass(frozen=True)
class Dataset:
    name: str
    digest: str
    path: str | None
    rows: int
    columns: Sequence[Column]

    def as_input(self, context: str) -> Any:
        from mlflow import entities

        columns, size = [], 0
        for column in self.columns:
            kind = _TYPES.get(column.kind, "string")
            spec = {"name": column.name, "type": kind, "required": column.kind == "target"}
            if (size := size + len(json.dumps(spec)) + 2) > _SCHEMA_CHARACTERS:
                break
            columns.append(spec)
        dataset = entities.Dataset(
            shorten(self.name, 240),
            self.digest[:16],
            "local" if self.path else "code",
            json.dumps({"uri": self.path} if self.path else {"tags": {}}),
            json.dumps({"mlflow_colspec": columns}),
            json.dumps({"num_rows": self.rows, "num_columns": len(self.columns)}),
        )
        return entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", context)])


def git_tags() -> dict[str, str]:
    """None outside a repository. Dirty means that a file which git tracks has changed."""
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false"]
    try:
        status = subprocess.run(
            [*git, "status", "--porcelain=v2", "--branch", "--untracked-files=no"],
            capture_output=True,
            check=True,
            timeout=10,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
        ).stdout.splitlines()
    except OSError, subprocess.SubprocessError:
        return {}
    header = dict(line.split(" ", 2)[1:] for line in status if line.startswith("# "))
    if header["branch.oid"] == "(initial)":
        return {}
    return {
        "mlflow.source.git.commit": header["branch.oid"],
        "mlflow.source.git.branch": header["branch.head"],
        "mlflow.source.git.dirty": str(len(status) > len(header)).lower(),
    }
