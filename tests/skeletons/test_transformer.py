import numpy as np
import pytest

from symlab.fitting.multistart import Curves
from symlab.fitting.tape import EXPONENT, FormTape
from symlab.paths import app_root
from symlab.skeletons.training.generator import Generator, is_withheld
from symlab.skeletons.transformer import features
from symlab.skeletons.transformer.constants import Draw
from symlab.skeletons.transformer.network import START, Network
from symlab.skeletons.transformer.predictor import propose, shipped_network
from symlab.skeletons.transformer.tokens import from_prefix

X = np.linspace(-3, 3, 100)


def spelt(text):
    return from_prefix(text.split())


def sets_of(function):
    return [(X, function(X, a)) for a in (0.7, 1.1, 1.6, 2.3)]


def test_the_order_of_points_and_of_sets_changes_nothing():
    rng = np.random.default_rng(0)
    sets = sets_of(lambda x, a: a * np.sin(a * x * x) + x)
    orders = [rng.permutation(len(X)) for _ in sets]
    shuffled = [(x[order], y[order]) for (x, y), order in zip(sets, orders, strict=True)][::-1]
    first, second = propose(sets, 10), propose(shuffled, 10)
    assert list(first) == list(second)
    assert list(first.values()) == pytest.approx(list(second.values()), abs=1e-3)
    assert list(first) != list(propose(sets_of(lambda x, a: np.exp(a * x)), 10))


def test_the_network_itself_ignores_the_order_of_a_sets_elements():
    plain = features.of_sets(sets_of(lambda x, a: np.tanh(a * x)))
    mixed = plain._replace(
        patches=plain.patches[:, :, np.random.default_rng(0).permutation(features.PATCHES)]
    )
    np.testing.assert_allclose(shipped_network().encode(plain), shipped_network().encode(mixed), atol=1e-3)


def test_units_change_no_proposal():
    sets = sets_of(lambda x, a: 1 / (x * x + a))
    assert list(propose(sets, 5)) == list(propose([(1e-9 * x, 7e12 - 1e12 * y) for x, y in sets], 5))


@pytest.mark.parametrize(
    ("tokens", "function"),
    [
        ("sin x", lambda x, a: np.cos(3 * a * x + a)),
        ("exp x2", lambda x, a: a * np.exp(-a * x * x)),
        ("tanh x", lambda x, a: np.tanh(a * x)),
        ("add x x2", lambda x, a: (x - a) ** 2),
    ],
)
def test_a_plain_curves_form_is_among_the_first_three(tokens, function):
    assert spelt(tokens) in propose(sets_of(function), 3)


def test_the_shipped_weights_are_small_and_beat_guessing_the_commonest_form():
    assert (app_root() / "data" / "skeleton-model.npz").stat().st_size < 10e6
    generator = Generator(7, 7, 7)
    examples = [generator.example(4) for _ in range(60)]
    guesses = [propose([(np.linspace(*e.ends, features.POINTS), y) for y in e.curves], 1) for e in examples]
    forms = [example.form for example in examples]
    right = sum(form in guess for form, guess in zip(forms, guesses, strict=True))
    assert right > 2.5 * max(map(forms.count, forms))


def test_equivalent_spellings_have_one_label():
    assert spelt("add sin x add x2 x") == spelt("add add x x2 add x sin x")
    assert spelt("mul exp x x").prefix() == ("mul", "x", "exp", "x")


def test_the_generator_is_seeded_and_keeps_withheld_forms_out_of_training():
    first, second = Generator(3), Generator(3)
    for _ in range(200):
        example = first.example(2)
        np.testing.assert_array_equal(example.curves, second.example(2).curves)
        assert np.isfinite(example.curves).all() and not is_withheld(example.form)
        assert from_prefix(example.form.prefix()) == example.form
    assert is_withheld(first.example(2, withheld=True).form)


def test_drawn_constants_give_the_drawn_curves_when_put_into_the_skeleton():
    generator, x = Generator(4), np.linspace(0.3, 2, 30)
    for _ in range(200):
        tree, seed = generator.form(), generator.rng.integers(1000)
        curves, weights = (
            each(Draw(x, 3, np.random.default_rng(seed)), tree) for each in (Draw.curves, Draw.weights)
        )
        tape = FormTape(tree.form())
        constants = np.tile(tape.constants, (3, 1))
        constants[:, tape.roles != EXPONENT] = weights
        if np.abs(curves).max() < 1e6:
            np.testing.assert_allclose(
                Curves(x[:, None], curves, curves).values(tape, constants), curves, atol=1e-6
            )


def test_resumed_training_equals_unbroken_training_and_numpy_agrees_with_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    from symlab.skeletons.training.trainer import TORCH, Schedule, Trainer

    torch.set_num_threads(1)
    schedule = Schedule(steps=3, batch=5)
    unbroken, stopped, resumed = (Trainer(schedule) for _ in range(3))
    losses = list(unbroken.run())
    next(stopped.run())
    stopped.save(tmp_path / "checkpoint.pt")
    resumed.resume(tmp_path / "checkpoint.pt")
    assert list(resumed.run()) == losses[1:]

    resumed.export(tmp_path / "weights.npz")
    with np.load(tmp_path / "weights.npz") as stored:
        exported = Network({name: stored[name].astype("f") for name in stored})
    seen, written = features.of_sets(sets_of(lambda x, a: np.sin(a * x))), np.array([[START, 4, 0]])
    trained = Network(unbroken.weights, TORCH)
    expected = trained.decode(trained.encode(seen), torch.tensor(written)).detach()
    np.testing.assert_allclose(exported.decode(exported.encode(seen), written), expected, atol=5e-3)
