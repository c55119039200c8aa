"""Words that mean the same in any table."""

from string import ascii_lowercase

# These mean "no value" in any column.
BLANKS = frozenset(
    {"", "?", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "(blank)", "--"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
TAGGED_BLANKS = frozenset(f".{tag}" for tag in ascii_lowercase + "_")  # Stata's and SAS's
DOUBTFUL_BLANKS = ("na", "-", ".")  # in a category, unless the levels beside them say otherwise
# These can be real levels of a category.
NUMBER_BLANKS = (
    BLANKS | TAGGED_BLANKS | {"na", "none", "nil", "missing", "unknown", "-", ".", "..", "–", "—"}
)
NO = frozenset({"0", "-1", "no", "n", "false", "f", "negative", "unchecked"})
YES = frozenset({"1", "yes", "y", "true", "t", "positive", "checked"})

BLANK_LEVEL, OTHER_LEVEL = "(blank)", "(other)"
