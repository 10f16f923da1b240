"""Labels as people write them, and cells that a spreadsheet or a stray quote has ruined."""

import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from anc_lightning.base.errors import UserError
from anc_lightning.data.classes import positive_class
from anc_lightning.data.layouts.columns import read_columns, row_entries
from anc_lightning.sweep.dataset_settings import DatasetSettings, check_dataset, class_renames
from tests.data.test_layouts import draw, write


def read(text):
    table = read_columns(write("t.csv", text), {})
    return [(entry.patient, entry.label) for _, entry in row_entries(table)]


@pytest.mark.parametrize(
    "cell", ["1.23457E+11", "1,2e+15", "1E+12", "#REF!", "#¡VALOR!", "#NAME?", "=A2&B2", "#####"]
)
@pytest.mark.parametrize("heading", ["patient", "ID"])
def test_a_ruined_id_is_refused(cell, heading):
    with pytest.raises(UserError, match=f"row 3 of t.csv has {re.escape(cell)} under '{heading}'"):
        read(f"path;label;{heading}\na;x;1\nb;y;{cell}\n")


def test_sound_ids_and_ruined_cells_of_no_use_pass():
    rows = read('patient,label,ID\n12E3,x,#REF!\n="007",y,\n#4,y,1E+12\n')
    assert [patient for patient, _ in rows] == ["12E3", "007", "#4"]


@pytest.mark.parametrize(
    ("cell", "cause"), [("=B2&1", "formula with no value"), (1234567890123456789, "rounded")]
)
def test_a_workbooks_lost_ids_are_refused(cell, cause):
    book = openpyxl.Workbook()
    for row in [["patient", "label", "age"], [123456789012345, "x", "=1+1"], [cell, "y"]]:
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(UserError, match=f"row 3 .*{cause}"):
        read_columns(Path("t.xlsx"), {})


@pytest.mark.parametrize(
    "rest",
    ["3,y,\n", '3,y,"well"\n4,y,\n', '3,y,\n4,y,5"\n5,x,\n', "3,y,\n" * 30_000],
    ids=["to the end", "to the next quote", "to a stray quote", "past the limit of a cell"],
)
def test_a_quote_that_swallows_rows_is_refused(rest):
    with pytest.raises(UserError, match=r"row 3 of t\.csv opens a quote"):
        read(f'patient,label,note\n1,x,\n2,y,"ill\n{rest}')


def test_a_note_may_have_several_lines():
    assert len(read('"patient";"label";"note"\n1;x;"ill;\n""very"" ill" \n2;y;5" tall\n')) == 2


def test_a_dash_is_a_label_only_beside_a_plus():
    assert read("patient,label\n1,+\n2,-\n3,\u2212\n") == [("1", "+"), ("2", "-"), ("3", "-")]
    assert read("patient,label\n1,COVID\n2,-\n") == [("1", "COVID"), ("2", "")]


@pytest.mark.parametrize(
    "pair", ["+ -", "1 0", "1 -1", "TRUE FALSE", "RT-PCR+ RT-PCR-", "+ve -ve", "(+) (\u2212)"]
)
def test_signs_and_codes_say_which_class_is_positive(pair):
    names = pair.split()
    assert positive_class(names, None) == positive_class(names[::-1], None) == names[0]


def test_1_and_2_do_not():
    with pytest.raises(UserError, match="cannot tell"):
        positive_class(["1", "2"], None)


def renames(text):
    return class_renames(DatasetSettings("custom", "auto", classes=text))


@pytest.mark.parametrize(
    ("train", "test", "classes"),
    [
        ("a.b_left_T2 c.d_T1 normal", "a.b c.d normal", "a.b c.d normal"),
        ("COVID_train non-COVID_train", "COVID_test non-COVID_test", "COVID_test non-COVID_test"),
        ("COVID Normal", "COVID Healthy", "COVID Normal"),
    ],
)
def test_a_class_named_anew_in_one_part_is_refused_with_its_mapping(load, train, test, classes):
    parts = {"train": train.split(), "test": test.split()}
    draw(*(f"scans/{part}/{name}/1.png" for part in parts for name in parts[part]))
    with pytest.raises(UserError, match="name their classes differently") as error:
        load("scans")
    (setting,) = shlex.split(re.search(r"dataset\.classes=(.*), or write", str(error.value))[1])
    assert load("scans", classes=renames(setting)).classes == classes.split()


def test_a_class_may_be_vouched_for_or_dropped(load):
    draw(*(f"scans/{name}/1.png" for name in ["train/a", "train/b", "train/c", "test/a", "test/d"]))
    assert load("scans", classes=renames("d=d")).classes == ["a", "b", "c", "d"]
    dataset = load("scans", classes=renames({"D": None}))
    assert (dataset.classes, dataset.choices.path.tolist()) == (["a", "b", "c"], ["test/d/1.png"])
    with pytest.raises(UserError, match="names e, which is not a label"):
        load("scans", classes=renames("e=a"))


@pytest.mark.parametrize(("key", "value"), [("classes", "{a:b}"), ("patient_pattern", "(P")])
def test_a_setting_that_cannot_be_read_is_named(key, value):
    with pytest.raises(UserError, match=f"dataset.{key}"):
        check_dataset(DatasetSettings("custom", "auto", "scans", **{key: value}), Path("study"))
