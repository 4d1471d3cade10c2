"""Users' own words as values of overrides. Hydra's grammar takes few of them unquoted."""

import re

from hydra.core.override_parser.types import Quote, QuotedString

WORDED = ("task", "positive", "evaluation.leave_out")  # their values are a column's name, or a cell of it
# Up to the next comma that lies outside quotes and brackets.
_ITEM = re.compile(r"""\s*(?:"[^"]*"|'[^']*')\s*(?=,|$)|(?:\([^()]*\)|\[[^\[\]]*\]|[^,])+""")


def is_worded(override: str) -> bool:
    return "=" in override and override.partition("=")[0].lstrip("+") in WORDED


def quoted(override: str, sweeping: bool) -> str:
    """The override with any words quoted. In a sweep, commas separate its values.

    >>> quoted("task=VHI total,CAPE-V(a,b)", sweeping=True), quoted("positive=left, mild", sweeping=False)
    ("task='VHI total','CAPE-V(a,b)'", "positive='left, mild'")
    """
    key, _, value = override.partition("=")
    if not is_worded(override) or (sweeping and value.startswith("choice(")):
        return override
    return f"{key}={','.join(map(_quoted, _ITEM.findall(value) if sweeping else [value]))}"


def escaped(text: str) -> str:
    """Text in which OmegaConf finds no interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quoted(word: str) -> str:
    word = word.strip()
    if word == "null":
        return word
    if match := re.fullmatch(r""""([^"]*)"|'([^']*)'""", word):
        word = match[1] or match[2] or ""
    return QuotedString(escaped(word), Quote.single).with_quotes()
