"""A column of dates, as spreadsheets spell them."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Literal, get_args

DateOrder = Literal["dmy", "mdy", "ymd"]

_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_ORDERS = get_args(DateOrder)
_MONTHS = {
    spelling: number
    for number, name in enumerate(calendar.month_name[1:], 1)
    for spelling in (name.lower(), name.lower()[:3])
} | {"sept": 9}


class DateColumn:
    """01/02/2024 is read only if `order`, or a date such as 13/02/2024 beside it, tells how."""

    def __init__(self, cells: Iterable[str], order: DateOrder | None = None) -> None:
        self._readings = {cell: _readings(cell) for cell in set(cells)}
        telling = (set(found) for found in self._readings.values() if found)
        self._orders = {order} if order else set(_ORDERS).intersection(*telling)
        self._told = bool(order)

    def read(self, cell: str) -> date:
        found = self._readings[cell]
        fitting = {day for order, day in found.items() if order in self._orders}
        days = sorted(fitting if fitting or self._told else set(found.values()))
        if not days:
            raise ValueError(f"{cell!r} cannot be read as a date; write it as YYYY-MM-DD")
        if len(days) > 1:
            raise ValueError(
                f"{cell!r} could be {' or '.join(map(str, days))}; "
                "write it as YYYY-MM-DD, or say dates=dmy or dates=mdy"
            )
        return days[0]


def _readings(cell: str) -> dict[DateOrder, date]:
    """What it says under each order that it fits."""
    text = _ORDINAL.sub("", _TIME.sub("", _WEEKDAY.sub("", cell[:60])))
    parts = re.findall(r"[0-9]+|[^\W0-9]+", text.lower())
    if re.fullmatch(r"[0-9]{8}", digits := " ".join(parts)):
        parts = [digits[:4], digits[4:6], digits[6:]]
    if len(parts) != 3:
        return {}
    found = {order: _date(**dict(zip(order, parts, strict=True))) for order in _ORDERS}
    days = {order: day for order, day in found.items() if day}
    if days and (len(parts[0]) == 4 or _MONTHS.keys() & parts):  # it says nothing of the others
        return dict.fromkeys(_ORDERS, next(iter(days.values())))
    return days


def _date(y: str, m: str, d: str) -> date | None:
    """Not by `strptime`, which would take seconds over a long list."""
    if len(y) in (2, 4) and len(d) <= 2 and (m in _MONTHS or len(m) <= 2):
        with suppress(ValueError):
            century = 0 if len(y) == 4 else 2000 if int(y) < 69 else 1900
            return date(century + int(y), _MONTHS.get(m) or int(m), int(d))
    return None
