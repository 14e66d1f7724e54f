"""Files of format version 1, which every release must open. Never write them again."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from storage.catalogue import answers, load
from storage.test_labels import PAIRS

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_file_predicts_what_the_original_did(name):
    loaded = load(FOLDER / name)
    found = answers(loaded, Path(name).stem)
    for key, expected in EXPECTED[name].items():
        if key == "class":
            assert found[key] == expected
        else:  # Another BLAS may round otherwise.
            assert_allclose(found[key], expected, rtol=1e-11, atol=1e-12)
    assert loaded.summary()


def test_a_sample_file_has_labels_of_every_type():
    assert load(FOLDER / "labels.json").inputs == [label for label, _ in PAIRS]
