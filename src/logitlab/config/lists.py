"""Lists and mappings of names, typed with no more than the shell's quotes."""

import re
from typing import Any


def split_outside(text: str, mark: str) -> list[str]:
    """Split at each mark that is outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if token == mark and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def parse_nested(text: str) -> Any:
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return unquote(text)
    items = [item for item in split_outside(text[1:-1], ",") if item]
    if text[0] == "[":
        return [parse_nested(item) for item in items]
    pairs = [split_outside(item, ":") for item in items]
    return {unquote(key): unquote(":".join(rest)) for key, *rest in pairs}
