from math import nan
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise.chem.labels import read_labels, read_like
from edgewise.chem.tables import Table
from edgewise.core.errors import InputError


def table(cells):
    return Table(Path("a.csv"), {"Y": cells.split("|")})


def check(labels, task, classes, values):
    assert (labels.column, labels.task, labels.classes) == ("Y", task, classes)
    np.testing.assert_array_equal(labels.values, np.array(values, dtype=np.float64), strict=True)


@pytest.mark.parametrize(
    ("cells", "task", "classes", "values"),
    [
        ("1|0.0|1.0||NA|-", "binary", ("0", "1"), [1, 0, 1, nan, nan, nan]),
        ("1|-1", "binary", ("-1", "1"), [1, 0]),
        ("True|False|TRUE|True", "binary", ("False", "True"), [1, 0, 1, 1]),
        ("active|inactive|None|n/a", "binary", ("inactive", "active"), [1, 0, nan, nan]),
        ("yes|no|Yes.|\uff4e\uff4f|N.A.", "binary", ("no", "yes"), [1, 0, 1, 0, nan]),
        ("active|inactive|ND|n.t.", "binary", ("inactive", "active"), [1, 0, nan, nan]),
        ("12|450||3000", "regression", (), [12, 450, nan, 3000]),
        ("5.2||6.1", "regression", (), [5.2, nan, 6.1]),
        ("yes|no|null", "binary", ("no", "yes"), [1, 0, nan]),
        ("+|-", "binary", ("-", "+"), [1, 0]),
        ("10|2|1|2.0", "multiclass", ("1", "2", "10"), [2, 1, 0, 1]),
        ("none|mild|severe|Mild|mild", "multiclass", ("mild", "none", "severe"), [1, 0, 2, 0, 0]),
        ("1.5|−2|3e-2|NaN", "regression", (), [1.5, -2, 0.03, nan]),
        ("1,5|1,234|2", "regression", (), [1.5, 1.234, 2]),
        ("0|1|2|3|4|5|6|7|8|9|10", "regression", (), range(11)),
    ],
)
def test_the_task_is_inferred(cells, task, classes, values):
    check(read_labels(table(cells), "y"), task, classes, values)


def test_a_censored_value_is_its_limit_and_is_marked():
    labels = read_labels(table("1|> 10|2|≤0,5|>=3"), "y")
    check(labels, "regression", (), [1, 10, 2, 0.5, 3])
    assert labels.censored == (1, 3, 4)
    check(read_labels(table("1|>10|2"), "y", "multiclass"), "multiclass", ("1", "2", ">10"), [0, 2, 1])


def test_options_overrule_inference():
    check(read_labels(table("1|2|3"), "y", "regression"), "regression", (), [1, 2, 3])
    check(read_labels(table("1|0|odd"), "y", "multiclass"), "multiclass", ("0", "1", "odd"), [1, 0, 2])
    check(read_labels(table("1|0"), "y", positive="0.0"), "binary", ("1", "0"), [0, 1])
    check(read_labels(table("hit|miss"), "y", positive="HIT"), "binary", ("miss", "hit"), [1, 0])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("hit|miss", {}, "'hit', 'miss'.*--positive"),
        ("1|2", {}, "--positive"),
        ("0|1", {"positive": "2"}, "no value '2'"),
        ("0|1|2", {"positive": "2"}, "Leave out --positive"),
        ("0|1|2", {"task": "binary"}, "binary needs two"),
        ("0|1", {"task": "ranking"}, "no task 'ranking'"),
        ("1|2.5|3", {"task": "multiclass"}, "'2.5' in data row 2"),
        ("<1|>10", {}, "only limits.*set --task"),
        ("1.5|2.5|>10 uM", {}, "'>10 uM' in data row 3"),
        ("1|2|>10,000", {}, "decimals or thousands"),
        ("0|1|oops", {}, "'oops' in data row 3"),
        ("5 nM|6 nM|7 nM", {}, "'5 nM' in data row 1"),
        ("a|b", {"task": "regression"}, "'a' in data row 1"),
        ("1.5|-inf|2", {}, "'-inf' in data row 2 is infinite"),
        ("1.5|1e999|2", {}, "infinite"),
        ("1,234|2,500|3", {}, "'1,234'.*decimals or thousands"),
        ("1,5|2.5|3", {}, "'1,5'.*decimals or thousands"),
        ("1|1.0|", {}, "one value '1'"),
        ("|NA|-", {}, "no labels"),
        ("|".join("abcdefghijk"), {}, "11 different words"),
    ],
)
def test_refusals_name_the_cause(cells, options, message):
    with pytest.raises(InputError, match=message):
        read_labels(table(cells), "y", **options)


def test_a_new_table_follows_the_earlier_run():
    check(read_like(table("0.0|0|-"), "y", "binary", ("1", "0")), "binary", ("1", "0"), [1, 1, nan])
    classes = ("mild", "none", "severe")
    check(read_like(table("None|SEVERE"), "y", "multiclass", classes), "multiclass", classes, [1, 2])
    check(read_like(table("1|1"), "y", "regression", ()), "regression", (), [1, 1])
    with pytest.raises(InputError, match=r"'2' in data row 2 is not a known class.*'0', '1'"):
        read_like(table("1|2"), "y", "binary", ("0", "1"))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=8, unique=True))
def test_measurements_are_read_exactly(values):
    check(read_labels(table("|".join(map(repr, values))), "y", "regression"), "regression", (), values)
