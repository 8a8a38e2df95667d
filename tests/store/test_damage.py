import pytest

import sweep
from tests.support import assert_same, files


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.unlink()], ids=["flipped", "missing"])
@pytest.mark.parametrize("array", ["mse", "status", "rows/prediction", "rows/prototype_start"])
def test_a_damaged_chunk_is_named_and_can_be_recomputed(cube, run, reference, array, harm):
    harm(next((cube / array).glob("c.*")))
    with pytest.raises(sweep.InputError, match=f"damaged.*{array}/c.*--recompute"):
        sweep.open(cube), sweep.predictions(cube)
    with pytest.raises(sweep.InputError, match=f"damaged chunks: {array}/c"):
        run()
    run(options={"recompute": True})
    assert_same(cube, reference)


@pytest.mark.parametrize("change", [lambda text: text[:999], lambda text: text.replace('"rate": 0.2', '"rate": 0.3')])
def test_a_damaged_root_is_refused(cube, change):
    (cube / "zarr.json").write_text(change((cube / "zarr.json").read_text()))
    with pytest.raises(sweep.InputError, match=r"zarr\.json is damaged"):
        sweep.open(cube)


@pytest.mark.parametrize("name", ["thesis.tex", "zarr.json"])
def test_a_folder_that_is_not_our_cube_is_never_written(project, run, name):
    (project / "mine").mkdir()
    (project / "mine" / name).write_text('{"zarr_format": 3, "node_type": "group"}')
    before = files("mine")
    with pytest.raises(sweep.InputError, match="not a sweep cube"):
        run("mine", {"recompute": True})
    assert files("mine") == before
