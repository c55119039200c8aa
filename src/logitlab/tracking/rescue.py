"""Keeping what was trained when the store fails."""

import shutil
import tempfile
from pathlib import Path

from ..base.files import write_files
from ..base.types import Files

RESCUE_FOLDER = "logitlab-unsaved"


def rescue(runs: dict[str, Files]) -> str:
    """Keep trained models in the working folder or, if that is full, the temporary one."""
    trained = {name: files for name, files in runs.items() if "model.json" in files}
    for root in (Path.cwd(), Path(tempfile.gettempdir())) if trained else ():
        folders = {name: root / RESCUE_FOLDER / name for name in trained}
        try:
            for name, files in trained.items():
                write_files(folders[name], files)
        except OSError:
            for folder in folders.values():
                shutil.rmtree(folder, ignore_errors=True)
            continue
        place = next(iter(folders.values())) if len(folders) == 1 else root / RESCUE_FOLDER
        return f"What was trained is kept in {place}"
    return ""
