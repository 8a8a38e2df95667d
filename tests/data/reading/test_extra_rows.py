"""A file with rows that are no cases gives what the clean file gives, and a case that only looks odd stays."""

import numpy as np
import pandas as pd
import pytest

from sweep.data.findings import Undecided
from sweep.errors import SweepWarning

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame({"shop": RNG.choice(["n", "s"], 60)} | {name: RNG.normal(5, 1, 60).round(2) for name in "aby"})
SUMS, MEANS = (getattr(CLEAN[[*"aby"]], name)().round(2).tolist() for name in ("sum", "mean"))


def text(*parts, **options):
    frames = [part if hasattr(part, "iloc") else pd.DataFrame([part], columns=CLEAN.columns) for part in parts]
    return "".join(frame.to_csv(index=False, header=i == 0, **options) for i, frame in enumerate(frames))


def subtotal(rows, label):
    return [rows, [label, *rows[[*"aby"]].sum().round(2)]]


DIRTY = {
    "total last": text(CLEAN, ["Total", *SUMS]),
    "total first": text(["Total", *SUMS], CLEAN),
    "total and average": text(CLEAN, ["Total", *SUMS], ["Average", *MEANS]),
    "one sum": text(CLEAN, ["TOTAL:", None, 3.3, SUMS[2]]),
    "no label": text(CLEAN, [None, *SUMS]),
    "another language": text(CLEAN, ["Итого", *SUMS]),
    "label among numbers": text(CLEAN, [None, "Total", *SUMS[1:]]),
    "decimal commas": text(CLEAN, ["Summe", *SUMS], sep=";", decimal=","),
    "subtotals": text(*subtotal(CLEAN[:25], "East Total"), *subtotal(CLEAN[25:], "West Total"), ["Grand Total", *SUMS]),
    "repeated headers": text(CLEAN[:20]) + text(CLEAN[20:40]) + "\ufeff" + text(CLEAN[40:]),
    "units": text([None, "kg", "m/s^2", "%"], CLEAN),
    "one unit": text([None, None, None, "$"], CLEAN),
    "types": text(["string", "float", "float", "float"], CLEAN),
    "orange": text(["d", "c", "continuous", "c"], [None, None, None, "class"], CLEAN, sep="\t"),
}


@pytest.mark.parametrize("dirty", DIRTY.values(), ids=DIRTY)
def test_extra_rows_are_left_out(read, dirty):
    with pytest.warns(SweepWarning, match='is left out.* To undo that, set extra_rows = "keep"'):
        data = read(dirty, target="y")
    assert data.fingerprint == read(text(CLEAN), target="y").fingerprint


@pytest.mark.parametrize("last", ["AVERAGE:,2.5,1.25", "all,10,5", ",,5", "a,Total,5", "name,x,y"])
def test_below_a_few_rows(read, last):
    table = "name,x,y\na,1,0.5\ntotal,2,1.5\na,3,1\ntotal,4,2\n"
    with pytest.warns(SweepWarning, match="line 6 .* is left out"):
        assert read(table.replace("total", "b") + last, target="y").n_rows == 4
    assert read(table, target="y").n_rows == 4


def test_the_key_keeps_them(read):
    with pytest.warns(SweepWarning, match="repeats the header"):
        assert read("u,y\na,p\nb,q\nu,y\na,q\n", target="y").classes == ("p", "q")
    assert read("u,y\na,p\nb,q\nu,y\na,q\n", target="y", extra_rows="keep").classes == ("p", "q", "y")


def test_a_frame_and_each_of_several_files_lose_their_total(read, named):
    clean = read(text(CLEAN[:40]), test=text(CLEAN[40:]), target="y")
    with pytest.warns(SweepWarning, match="sums up other rows"):
        dirty = read(text(*subtotal(CLEAN[:40], "Total")), test=text(*subtotal(CLEAN[40:], "Total")), target="y")
    assert (dirty.fingerprint, dirty.n_given_test) == (clean.fingerprint, 20)
    frame = pd.concat([CLEAN, pd.DataFrame([["Total", *SUMS]], columns=CLEAN.columns)])
    with pytest.warns(SweepWarning, match="row 61 sums up other rows"):
        assert named(name="frame", data=frame, target="y").n_rows == 60


@pytest.mark.parametrize("label", ["Mean Girls", "Max", "Total Recall", "TotalEnergies"])
def test_a_case_with_such_a_name_stays(read, label):
    assert read(text(CLEAN, [label, 6.1, 3.9, 7.2]), target="y").n_rows == 61


@pytest.mark.parametrize("word", ["average", "total", "c"])
def test_a_category_with_such_a_name_stays(read, word):
    assert read(text(CLEAN.assign(shop=[word, "s", word] * 20)), target="y").n_rows == 60


def test_letters_are_no_types(read):
    assert read("u,y\nc,d\nc,s\nt,d\nt,s\n", target="y").n_rows == 4


def test_a_label_without_its_sums_is_a_question(read):
    dirty = text(CLEAN, ["Total", 1.5, 9.0, 77.0])
    with pytest.raises(Undecided, match=r'(?s)line 62 is labelled .Total.*"drop".*"keep"'):
        read(dirty, target="y")
    with pytest.warns(SweepWarning, match="line 62"):
        assert read(dirty, target="y", extra_rows="drop").n_rows == 60
    assert read(dirty, target="y", extra_rows="keep").n_rows == 61


def test_oranges_types_and_roles_are_applied(read):
    rows = "".join(f"{i % 3}\tn{i}\t{i / 7}\t{i % 2}\n" for i in range(14))
    with pytest.warns(SweepWarning, match="line 2 describes the columns"):
        data = read(f"code\tname\tmass\tsold\nd\ts\tc\t0 1\n\tmeta\t\tclass\n{rows}", "data.tab", target="sold")
    assert (data.n_rows, data.classes, data.reading.inputs) == (14, ("0", "1"), ("code", "mass"))
    assert data.categories == {0: ("0", "1", "2")}


def test_keels_unlabeled_is_no_class(grid, here):
    head = "@relation t\n@attribute u real\n@attribute Class {p, q, unlabeled}\n@inputs u\n@outputs Class\n@data\n"
    for fold in (0, 1):
        train, test = range(fold, 12, 2), range(1 - fold, 12, 2)
        hidden = [f"{i}.5, {'unlabeled' if i > 7 else 'ppq'[i % 3]}\n" for i in train]
        (here / f"t-2-{fold + 1}tra.dat").write_text(head + "".join(hidden))
        (here / f"t-2-{fold + 1}tst.dat").write_text(head + "".join(f"{i}.5, {'ppq'[i % 3]}\n" for i in test))
    with pytest.warns(SweepWarning, match="Read as missing: 'unlabeled'"):
        (data,) = grid({"kind": "given"}, path="t-2-*tra.dat").datasets
    assert (data.n_rows, data.classes) == (12, ("p", "q"))
    assert data.inputs[data.folds[1].train, 0].tolist() == [1.5, 3.5, 5.5, 7.5]
    assert "unlabeled" in grid({"kind": "given"}, path="t-2-*tra.dat", missing_values=[]).datasets[0].classes


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_no_row_of_a_block_of_statistics_passes_for_a_case(read):
    numbers = CLEAN[[*"aby"]]
    for block in (numbers.describe(), numbers.agg(["mean", "std", "sem"])):
        dirty = text(CLEAN, block.rename_axis("shop").reset_index())
        with pytest.raises(Undecided, match="extra_rows"):
            read(dirty, target="y")
        assert read(dirty, target="y", extra_rows="drop").fingerprint == read(text(CLEAN), target="y").fingerprint


@pytest.mark.filterwarnings("error")
def test_a_small_table_keeps_classes_that_are_named_like_statistics(read):
    rows = "a,b,y\n1,2,low\n3,4,high\n2,3,average\n1,2.5,min\n3,3.5,max\n"
    assert read(rows, target="y").n_rows == 5
