"""logitlab explore"""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..base.wording import shorten_apart
from . import resume_collecting
from .options import add_reading_options, parser_for, reading_from, write_page

_SHOWN_COLUMNS = 60
_ENDINGS = r"(?i)(?<=.)\.[a-z]\w*(\.(gz|zip|bz2|xz))?$"  # and not the 2024 of sales.2024.csv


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
    from ..data.sources import Origin, load_cells, settings_for
    from ..reporting.explore import column_table, explore_html
    from ..reporting.terminal import say, table
    from ..tables.cells import Reading
    from ..tables.profile import profile_of
    from ..tables.roles import Roles

    composer = Composer()
    is_named = not Path(options.file).is_file() and options.file in composer.options("dataset")
    source = (
        [f"dataset={options.file}"]
        if is_named
        else ["dataset=file", f"dataset.path='{options.file}'"]
    )
    config = make_plan([*source, *options.settings], False, composer).trials[0].config
    flags = asdict(reading_from(options)) | {"target": options.target}
    given = {
        k: v
        for k, v in flags.items()
        if k in dict(config.dataset) and (v or (k, v) in (("header", 0), ("day_first", False)))
    }
    config = config.model_copy(update={"dataset": config.dataset.model_copy(update=given)})
    resume_collecting()
    cells = load_cells(settings_for(Origin, config), settings_for(Reading, config))
    roles = replace(settings_for(Roles, config), group=None, time=None, enriched=False)
    profile = profile_of(cells, roles)

    columns = column_table(profile)
    names = shorten_apart([row[0] for row in columns.rows[:_SHOWN_COLUMNS]], 40)
    rows = [(name, *row[1:]) for name, row in zip(names, columns.rows)]
    say(*profile.heading, "", *table(columns.header, rows, columns.texts))
    if len(profile.columns) > len(rows):
        say(f"  and {len(profile.columns) - len(rows):,} more, which the page lists.")
    name = "input" if options.file == "-" else Path(options.file).name
    path = options.output or Path(f"{re.sub(_ENDINGS, '', name)}-explore.html")
    write_page(path, explore_html(profile, name))
    say("", *filter(None, [columns.note]), *profile.findings, f"Wrote {path}.")
