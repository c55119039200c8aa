"""model.json, in every version."""

import math

from ..base.formats import JsonFormat
from ..base.types import Tree
from ..tables.labels import level_key
from ..tables.words import DOUBTFUL_BLANKS
from .fitted import Model


def _into_terms(old: Tree) -> Tree:
    """Version 1 had three lists of rules, and one table of weights for them all."""
    encoder, rows = old.pop("encoder"), old.pop("weights")
    inputs: dict[str, Tree] = {}
    dense, coded, pairs = [], [], []  # each term with its width
    for rule in encoder["numbers"]:
        name, pieces = rule["name"], rule["pieces"]
        inputs[name] = {key: rule[key] for key in ("fill", "center", "scale")}
        inputs[name] |= {"kind": "number", "column": name, "zero_is_missing": rule["zero_is_blank"]}
        dense.append((inputs[name], 1))
        if pieces:
            dense.append(({"kind": "curve", "line": inputs[name], "pieces": pieces}, len(pieces)))
    for rule in encoder["categories"]:
        name = rule["name"]
        inputs[name] = rule | {"kind": "levels", "column": name, "missing": rule["blank"]}
        pooled = [level_key(text) for text in rule["pooled"]]
        doubtful = [key for key in pooled if key in DOUBTFUL_BLANKS]
        inputs[name] |= {"pooled": len(pooled), "pooled_doubtful": doubtful}
        coded.append((inputs[name], len(rule["levels"])))
    for a, b in encoder["interactions"]:
        widths = [len(inputs[n]["levels"]) - 1 if "levels" in inputs[n] else 1 for n in (a, b)]
        pairs.append(({"kind": "pair", "first": inputs[a], "second": inputs[b]}, math.prod(widths)))

    terms: list[Tree] = []
    start = 1
    for term, width in dense + pairs + coded:
        terms.append({"term": term, "weights": [row[start : start + width] for row in rows]})
        start += width
    if any(len(row) != start for row in rows):
        raise ValueError("the columns and the weights do not agree")
    return old | {
        "family": "binary" if len(rows) == 1 else "multinomial",
        "intercepts": [row[0] for row in rows],
        "terms": sorted(terms, key=lambda fitted: fitted["term"]["kind"] == "pair"),
    }


MODEL_JSON = JsonFormat("model.json", Model, [_into_terms], indent=1)
