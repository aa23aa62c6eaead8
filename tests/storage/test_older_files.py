"""Files that minigrad 0.1.0 wrote open whole."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

import minigrad as mg
from minigrad import nn

pytest.importorskip("pandas")
FOLDER = Path(__file__).parent / "from_0.1.0"
old = SimpleNamespace(**runpy.run_path(str(FOLDER / "write.py")))
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", ["weights", "checkpoint"])
def test_weights_come_with_their_columns(name):
    model = old.network().eval()
    assert mg.load(model, FOLDER / f"{name}.safetensors") == ([], [])
    assert_allclose(model(old.X.iloc[:, ::-1]).data, EXPECTED["predictions"])


def test_a_checkpoint_goes_on_as_it_did_then():
    model = old.network()
    schedule = old.schedule_for(model)
    mg.load(model, FOLDER / "checkpoint.safetensors", schedule=schedule)
    history = old.train(model, schedule)
    assert_allclose(history.lr, EXPECTED["later_rates"])
    assert_allclose(history, EXPECTED["later_losses"], rtol=1e-6)


def test_stored_outputs_are_passed_over():
    path, fresh, used = FOLDER / "outputs.safetensors", old.Keeper(), old.Keeper()
    assert {"h", "last", "log_probs.0"} < load_file(path).keys()
    with pytest.warns(UserWarning, match="taken for outputs"):
        mg.load(fresh, path)
    used(old.X.values)
    mg.load(used, path)
    for model in fresh, used:
        assert_allclose(model(old.X.values).data, EXPECTED["kept"])
        assert model.order.tolist() == [1, 0]


def test_a_weight_that_the_model_lacks_is_not_taken_for_an_output():
    model = old.Keeper()
    model(old.X.values)
    model.layer = nn.Linear(3, 2, bias=False)
    with pytest.raises(ValueError, match=r"layer\.bias is not expected"):
        mg.load(model, FOLDER / "outputs.safetensors")
