"""logitlab explore"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ..errors import shorten
from . import resume_collecting
from .options import add_reading_options, parser_for, reading_from, write_page

_SHOWN_COLUMNS = 60


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("explore", store=False)
    parser.add_argument("file", help="a table, - for standard input, or a data set such as iris")
    parser.add_argument(
        "settings", nargs="*", help="as for train, such as 'dataset.categorical=[zip]'"
    )
    parser.add_argument("--target", help="the column of labels, or last")
    parser.add_argument("-o", "--output", type=Path, help="default: <name>-explore.html")
    add_reading_options(parser)
    options = parser.parse_intermixed_args(arguments)

    from ..config.compose import Composer
    from ..config.plan import make_plan
    from ..reporting.explore import explore_html
    from ..reporting.terminal import say, table
    from ..tables.profile import profile_of
    from ..tables.table import dataset_cells

    composer = Composer()
    is_named = not Path(options.file).is_file() and options.file in composer.options("dataset")
    source = (
        [f"dataset={options.file}"]
        if is_named
        else ["dataset=file", f"dataset.path='{options.file}'"]
    )
    dataset = make_plan([*source, *options.settings], False, composer).trials[0].config.dataset
    given = asdict(reading_from(options)) | {"target": options.target}
    dataset = dataset.model_copy(
        update={
            k: v for k, v in given.items() if hasattr(dataset, k) and (v or (k, v) == ("header", 0))
        }
    )
    resume_collecting()
    profile = profile_of(dataset_cells(dataset), dataset)

    rows = [(shorten(name, 40), *rest) for name, *rest in profile.columns[:_SHOWN_COLUMNS]]
    say(*profile.heading, "", *table(["column", "type", "blanks", "contents"], rows, (0, 1, 3)))
    if len(profile.columns) > len(rows):
        say(f"  and {len(profile.columns) - len(rows):,} more, which the page lists.")
    name = "input" if options.file == "-" else Path(options.file).name
    path = options.output or Path(f"{name.split('.')[0]}-explore.html")
    write_page(path, explore_html(profile, name))
    say("", *profile.findings, f"Wrote {path}.")
