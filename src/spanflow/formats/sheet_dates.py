"""Dates as people write them. 01/02/2024 is read only if the other dates, or the user, say how."""

import datetime as dt
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from spanflow.errors import InputError
from spanflow.formats.sheet_numbers import is_missing

ORDERS = ("ymd", "dmy", "mdy")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_OF_DAY = re.compile(r"[T ]+\d\d?:\d\d.*")


def _read(text: str, order: str) -> dt.date | None:
    """A year of four digits in front, or a month's name, overrules `order`."""
    text = _TIME_OF_DAY.sub("", text).casefold()
    if not re.fullmatch(r"[a-z0-9 ,./-]{6,30}", text):
        return None
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", r"\1-\2-\3", text))
    if len(parts) != 3:
        return None
    if parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1].isalpha() or (order == "mdy" and "." in text):
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(day) > 2 or len(year) not in (2, 4):
        return None
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return dt.date(dt.datetime.strptime(year, "%Y" if len(year) == 4 else "%y").year, number, int(day))
    except (ValueError, OverflowError):
        return None


def is_date(text: str) -> bool:
    return any(_read(text, order) for order in ORDERS)


def day_numbers(columns: Sequence[pd.Series], path: Path, order: str | None = None) -> list[pd.Series]:
    """Each column's dates as days from one origin, with NaN for missing. All columns must share an order."""
    places: dict[str, str] = {}
    for column in columns:
        for row, text in column[~is_missing(column)].items():
            places.setdefault(text, f"row {row}, column '{column.name}'")
    readings = {o: {text: _read(text, o) for text in places} for o in ([order] if order else ORDERS)}
    best = min(readings.values(), key=lambda reading: list(reading.values()).count(None))
    for text, date in best.items():
        if date is None:
            cause = "is not a date"
            if re.fullmatch(r"\d{5}", text):
                cause += ", but perhaps a spreadsheet's day number that lost its format"
            elif is_date(text):
                cause = "has day and month in another order than the other dates"
            raise InputError(path, f"'{text}' {cause}.", "Write dates as 2024-01-31.", places[text])
    for reading in (reading for reading in readings.values() if None not in reading.values()):
        for text in (text for text in places if reading[text] != best[text]):
            cause = f"the date '{text}' is ambiguous: it may be {best[text]} or {reading[text]}."
            remedy = "In config.yaml, set `date_order` under `outcome` to dmy, mdy or ymd."
            raise InputError(path, cause, remedy, places[text])
    days = {text: date.toordinal() for text, date in best.items() if date}
    return [column.map(days).astype(float) for column in columns]
