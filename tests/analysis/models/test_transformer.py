import numpy as np
import pytest
import torch

from analysis.models.inputs import Columns, Inputs, prepare
from analysis.models.settings import PredictionSettings
from analysis.models.splits import Fold
from analysis.models.transformer import AdamW, SequenceClassifier, fit_and_predict

pytestmark = pytest.mark.slow


def prepared(tokens, n_train):
    rows = np.arange(len(tokens))
    inputs = Inputs((Columns(np.zeros((len(rows), 1))),), rows >= 0, tokens)
    return prepare(inputs, Fold(rows[:n_train], rows[n_train:]), 2)


def test_it_learns_what_only_the_order_of_fixations_tells():
    rng = np.random.default_rng(0)
    tokens, reversed_ = np.sort(rng.normal(size=(400, 6, 1)), axis=1), rng.integers(2, size=400)
    tokens[reversed_ == 1] = tokens[reversed_ == 1, ::-1]
    train, test = prepared(tokens, 300)
    settings = PredictionSettings(transformer_epochs=12)
    assert (
        fit_and_predict(train, reversed_[:300], test, settings, 0) == reversed_[300:]
    ).mean() > 0.9


def test_padding_does_not_change_a_trials_scores():
    tokens = np.random.default_rng(0).normal(size=(3, 6, 2))
    tokens[0, 2:] = np.nan
    trials, _ = prepared(tokens, 2)
    network = SequenceClassifier(trials, 3, 32, 2, np.random.default_rng(0))
    together, alone = (network.scores(trials, np.arange(n))[0] for n in (2, 1))
    assert together[:1] == pytest.approx(alone, abs=1e-5)


def test_only_the_seed_decides_the_result():
    rng = np.random.default_rng(0)
    train, test = prepared(rng.normal(size=(200, 4, 2)), 40)
    truth, settings = rng.integers(5, size=40), PredictionSettings(transformer_epochs=1)
    first, other, again = (fit_and_predict(train, truth, test, settings, s) for s in (1, 2, 1))
    assert first.tolist() == again.tolist() != other.tolist()


IN_TORCH = {"in": "self_attn.in_proj_", "out": "self_attn.out_proj.", "up": "linear1."}
IN_TORCH |= {"down": "linear2.", "norm1": "norm1.", "norm2": "norm2."}


def scores_by_torch(own, trials):
    side, tokens, padding = map(torch.tensor, (trials.side, trials.tokens, trials.padding))

    def dense(rows, name):
        return rows @ own[name][:-1] + own[name][-1]

    states = torch.cat([dense(side, "side")[:, None], dense(tokens, "token") + own["position"]], 1)
    padding = torch.nn.functional.pad(padding, (1, 0))
    layer = torch.nn.TransformerEncoderLayer(32, 2, 64, 0, batch_first=True, norm_first=True)
    for n in range(2):
        weights = {}
        for name, theirs in IN_TORCH.items():
            each = own[f"{name} {n}"]
            weights |= {f"{theirs}weight": each[:-1].T.squeeze(), f"{theirs}bias": each[-1]}
        mask = {"src_key_padding_mask": padding}
        states = torch.func.functional_call(layer, weights, states, mask, strict=True)
    mean = (states * ~padding[..., None]).sum(1) / (~padding).sum(1, keepdim=True)
    return dense(torch.cat([states[:, 0], mean], 1), "classify")


@pytest.mark.parametrize("steps", [0, 6])
def test_scores_and_gradients_are_those_of_torchs_encoder(steps):
    rng = np.random.default_rng(0)
    tokens = rng.normal(size=(6, steps, 2))
    tokens[0, 2:] = tokens[:, 5:] = np.nan
    trials = prepared(tokens, 5)[0]._replace(side=rng.normal(size=(5, 3)).astype(np.float32))
    network = SequenceClassifier(trials, 3, 32, 2, rng)
    network.weights += rng.normal(0, 0.1, len(network.weights))
    own = {
        name: torch.tensor(p.value, requires_grad=True) for name, p in network.parameters.items()
    }
    by_scores = rng.normal(size=(5, 3)).astype(np.float32)

    scores, back = network.scores(trials, np.arange(5))
    back(by_scores)

    expected = scores_by_torch(own, trials)
    expected.backward(torch.tensor(by_scores))
    assert scores == pytest.approx(expected.detach().numpy(), abs=1e-4)
    for name, parameter in network.parameters.items():
        np.testing.assert_allclose(parameter.gradient, own[name].grad.numpy(), atol=1e-4)


def test_the_optimiser_takes_the_steps_of_torchs_own():
    rng, ours, theirs = np.random.default_rng(0), np.ones(4), torch.ones(4, dtype=torch.float64)
    optimiser, peer = AdamW(ours), torch.optim.AdamW([theirs], 0.1, weight_decay=0.05)
    for gradient in rng.normal(size=(5, 4)):
        optimiser.step(gradient, 0.1)
        theirs.grad = torch.tensor(gradient)
        peer.step()
    assert ours == pytest.approx(theirs.numpy())
