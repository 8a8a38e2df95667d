import json

import pytest

from sweep.methods.distances import distance_revisions
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from tests.methods import golden


@pytest.mark.filterwarnings("ignore:gaps")
def test_no_result_changes_without_a_new_revision(tmp_path, client):
    stored, found = json.loads(golden.FILE.read_text()), golden.results(tmp_path, client)
    assert not found.keys() - stored.keys(), "Add the new revisions' values: python -m tests.methods.golden"
    assert [key for key, values in found.items() if values != pytest.approx(stored[key], rel=1e-6)] == []
    covered = {revision.rpartition(" ")[0] for key in found for revision in key.partition(": ")[2].split(", ")}
    assert {*LEARNERS, *SELECTORS, *NOISE_MODELS, *distance_revisions()} - covered == {"precomputed"}
