"""logitlab evaluate"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import fields

from ..base.secrets import without_secrets
from . import resume_collecting
from .options import RUN, add_reading_options, names_in, parser_for, reading_from

# Such as subgroups=[sex] and dataset.counts=n.
_AS_IN_TRAIN = re.compile(
    r"^(dataset\.(?=(target|counts|weights)=)|split\.(?=group=)|(?=subgroups=))"
)


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("evaluate")
    parser.add_argument("model", help=f"a model.json, a models:/ or runs:/ URI, or {RUN}")
    parser.add_argument("file", help="a labelled table, or - for standard input")
    group = parser.add_argument_group("columns (as in training by default; null is none)")
    group.add_argument("--target", help="of labels")
    group.add_argument("--counts", help="of how often each row was observed")
    group.add_argument("--weights", help="of sampling weights")
    group.add_argument("--group", help="of subjects or clusters, for the intervals")
    group.add_argument("--subgroups", type=names_in, metavar="[A,B]", help="to score by")
    add_reading_options(parser)
    options = parser.parse_intermixed_args([_AS_IN_TRAIN.sub("--", word) for word in arguments])

    from ..evaluation.frozen import Labelling
    from ..reporting.terminal import command, say
    from ..runs import driver
    from ..runs.host import Host

    typed = shlex.join(["logitlab", "evaluate", *map(without_secrets, arguments)])
    host = Host("logitlab evaluate", typed, tell=say, on_loaded=resume_collecting)
    labelling = Labelling(**{part.name: getattr(options, part.name) for part in fields(Labelling)})
    reading, uri = reading_from(options), options.uri
    short = driver.evaluate(options.model, options.file, labelling, reading, uri, host)[:8]
    report = command("report", short, *([f"--uri={without_secrets(uri)}"] if uri else []))
    say(f"Stored as run {short}. For its report: {report}")
