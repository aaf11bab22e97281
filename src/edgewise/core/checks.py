"""Checks of plain arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from edgewise.core.errors import InputError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_integer(name: str, value: object, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: object, *, allow_zero: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (value == 0 and not allow_zero):
        wanted = "0 or more" if allow_zero else "above 0"
        raise InputError(f"{name} must be a finite number, {wanted}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a share, from 0 to 1, not {value!r}.")


def check_ratio(ratio: object) -> None:
    if not isinstance(ratio, Real) or not 0 < float(ratio) <= 1:
        raise InputError(f"A ratio is a share of the edges, above 0 and at most 1, not {ratio!r}.")
