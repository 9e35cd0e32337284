"""Reads text columns as numbers or levels, and refuses those whose meaning is unclear."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from riskset.errors import RisksetError
from riskset.formula.syntax import number_text
from riskset.formula.values import Column, Factor, Numbers, label_of, relabel, used_labels
from riskset.support.arrays import Floats
from riskset.support.phrases import quoted

_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf)", re.IGNORECASE)
# Decimal commas, grouped thousands, percentages, currency, limits of detection and dates.
_NEARLY_NUMBER = re.compile(r"[-+−<>≤≥=~$€£ ]*\d[-\d.,'’/:\s]*[%€]?")
# Those among them that are one number, where a range or a limit may well name a category.
_FORMATTED_NUMBER = re.compile(r"[-+−$€£ ]*\d[\d.,'’\s]*[%€]?")
_MISSING = {"", ".", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"}
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
# Unicode's collation, which R follows, puts these before the digits and in this order.
_SYMBOLS = " _-–,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~−≤≥$"
_SYMBOLS_FIRST = {ord(symbol): place for place, symbol in enumerate(_SYMBOLS)}
# Up to this many different numbers, written as text, may be the codes of categories.
_MOST_CODES = 10
# Text with fewer different values than this is never taken for an ID.
_FEWEST_IDS = 8


def cleaned(label: str) -> str:
    """The label without padding, and with each accented letter in its standard encoding."""
    return unicodedata.normalize("NFC", label).strip()


def folded(label: str) -> str:
    """A key shared by labels that differ only by case, spacing, width or invisible characters."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_INVISIBLE)
    return " ".join(label.split()).casefold()


def _alphabetical(label: str) -> tuple[str, str, str]:
    """A sort key that compares letters, then their accents, and then case, lower case first."""
    accented = letters = label.casefold()
    if not label.isascii():
        accented = unicodedata.normalize("NFKD", accented)
        letters = "".join(char for char in accented if not unicodedata.combining(char))
    return letters.translate(_SYMBOLS_FIRST), accented, label.swapcase()


def in_order(labels: Collection[str]) -> tuple[str, ...]:
    """As R sorts text in an English locale, except that numbers go by their size."""
    letters = "".join(labels)
    # Plain letters and digits sort into the same order several times faster, which matters for a
    # column of many thousands of IDs.
    if letters.isascii() and letters.isalnum():
        ordered = sorted(sorted(labels, reverse=True), key=str.lower)
    else:
        ordered = sorted(labels, key=_alphabetical)
    return tuple(sorted(ordered, key=float) if all(map(is_number, labels)) else ordered)


def as_r_prints(label: str) -> str:
    """A number's label in scientific notation where that is shorter, as in 2e+05."""
    if label in ("inf", "-inf"):
        return label.title()
    is_round = "000" in label and is_number(label) and len(label.strip("-.0")) <= 15
    return number_text(float(label)) if is_round else label


def find_level(labels: Collection[str], value: Any) -> str | None:
    """The one among `labels` that stands for `value`, a number or some text."""
    label = label_of(value).strip()
    return next((x for x in (label, cleaned(label), as_r_prints(label)) if x in labels), None)


def _is_missing(label: str) -> bool:
    return label.strip().casefold() in _MISSING


def is_number(label: str) -> bool:
    return _NUMBER.fullmatch(label.strip()) is not None


def as_logical(factor: Factor, words: tuple[str, ...] = ("false", "true")) -> Numbers | None:
    """The factor as TRUE/FALSE, or None unless every value is one of `words`.

    The words alternate between those for false and those for true.
    """
    meanings = {word: float(place % 2) for place, word in enumerate(words)}
    if not any(folded(label) in meanings for label in factor.labels[:20]):
        return None
    if not all(folded(label) in meanings or _is_missing(label) for label in used_labels(factor)):
        return None
    by_level = [meanings.get(folded(label), np.nan) for label in factor.labels]
    return Numbers(np.array([*by_level, np.nan])[factor.codes], "logical")


def non_numbers(factor: Factor) -> list[str]:
    """The values that are neither numbers nor marks of a missing number."""
    return [text for text in used_labels(factor) if not (is_number(text) or _is_missing(text))]


def as_numbers(factor: Factor, name: str) -> Floats:
    if wrong := non_numbers(factor):
        raise RisksetError(
            f"{name} must hold numbers, but holds the text {quoted(wrong)}. Correct those values "
            'or make them missing. Give pd.read_csv decimal="," or thousands="," for commas, '
            f"convert dates with pd.to_datetime, and write factor({name}) if these are categories."
        )
    by_level = [float(label) if is_number(label) else np.nan for label in factor.labels]
    return np.array([*by_level, np.nan])[factor.codes]


def tidy(factor: Factor, name: str) -> Factor:
    """The factor with `cleaned` labels. Levels that seem to be one typed two ways are refused."""
    if factor.kind == "declared":
        return factor
    factor = relabel(factor, [cleaned(label) or None for label in factor.labels], factor.kind)
    labels = used_labels(factor)
    keys = [folded(label) for label in labels]
    if len({*keys}) < len(keys):
        counts = Counter(keys)
        twins = sorted(
            (key, text) for key, text in zip(keys, labels, strict=True) if counts[key] > 1
        )
        raise RisksetError(
            f"{name} has levels that differ only by case, width or spaces: "
            f"{quoted(text for _, text in twins)}. Make them the same, as with "
            f".str.strip().str.lower(); if they do differ, list them in factor({name}, levels=c())."
        )
    return factor


def as_covariate(factor: Factor, name: str) -> Column:
    """Text that is a term by itself: numbers, categories, or a refusal if it may be either."""
    labels, others = used_labels(factor), non_numbers(factor)
    if not others:
        values = as_numbers(factor, name)
        distinct = np.unique(values[~np.isnan(values)])
        is_few = 2 < len(distinct) <= _MOST_CODES and (distinct == np.floor(distinct)).all()
        if is_few or (len(distinct) > 2 and any(re.match(r"\s*0[0-9]", text) for text in labels)):
            raise RisksetError(
                f"{name} is text that may be numbers or codes: {quoted(labels)}. Write "
                f"as.numeric({name}) or factor({name}), or convert the column."
            )
        return Numbers(values)
    numeric = len(labels) - sum(_NEARLY_NUMBER.fullmatch(text.strip()) is None for text in others)
    if 2 * numeric > len(labels) and (len(labels) > _MOST_CODES or _mostly_numbers(factor, others)):
        as_numbers(factor, name)
    if marks := [text for text in labels if _is_missing(text)]:
        raise RisksetError(
            f"{name} holds {quoted(marks)}, which may mean missing. Replace it by a missing value, "
            f"or write factor({name}) if it is a category."
        )
    require_not_id(factor, name)
    return factor


def _mostly_numbers(factor: Factor, others: list[str]) -> bool:
    """Whether the text is a few stray rows among numbers, or numbers formatted for reading."""
    if all(_FORMATTED_NUMBER.fullmatch(text.strip()) for text in others):
        return True
    stray = np.isin(factor.codes, [factor.labels.index(text) for text in others])
    return bool(stray.mean() <= 0.1)


def require_not_id(factor: Factor, name: str, most: float = np.inf) -> None:
    """Refuses a factor with more levels than half its rows, or than `most`."""
    labels = used_labels(factor)
    if len(labels) >= _FEWEST_IDS and len(labels) > min(
        np.count_nonzero(factor.codes >= 0) / 2, most
    ):
        raise RisksetError(
            f"{name} looks like an ID or free text, with {len(labels):,} different values "
            f"({quoted(labels, 3)}). Leave it out (as in . - {name}), or write cluster({name}), "
            f"strata({name}) or factor({name})."
        )
