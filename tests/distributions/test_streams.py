"""Which numbers a seed gives, and that they are independent of each other."""

import json

import numpy as np
import pytest
import replay
from harness import DRAWS, FLOATS, FORMS, SIGNIFICANCE, Job, columns
from replay import SAMPLERS, WORD
from scipy import stats

TOLERANCES = {np.float32: 1e-4, np.float64: 1e-9}


def hexadecimal(text):
    return [int(word, 16) for word in text.split()]


def words(driver, size, **options):
    """The first word of each element."""
    return driver.sample("Integers", [0, WORD], (size,), **options)


@pytest.mark.parametrize(
    ("counter", "key", "block"),
    [
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_the_replay_gives_the_answers_of_random123(counter, key, block):
    counter, key, block = map(hexadecimal, (counter, key, block))
    assert replay.philox(counter, key) == block


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("seed", "use", "first"),
    [(0, 0, 0), (7, 1, 3), (WORD, WORD, WORD - 5), (1, 2, 4 * WORD - 6), (-1, 2**48 - 1, -11)],
)
def test_each_field_of_the_counter(driver, form, seed, use, first):
    seed, first = seed % 2**64, first % 2**40
    expected = [replay.Stream(np.float32, form, seed, use, first + i).word() for i in range(11)]
    found = words(driver, 11, form=form, seed=seed, use=use, first_element=first)
    assert found.tolist() == expected


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_seed_keeps_its_stream(driver, name):
    golden = json.loads(replay.GOLDEN.read_text())[name]
    assert replay.golden(name) == pytest.approx(golden, rel=1e-5)
    jobs = [Job(name, SAMPLERS[name][0], (3,), *call, seed=42) for call in replay.GOLDEN_CALLS]
    np.testing.assert_allclose(np.concatenate(driver.run(jobs)), golden, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SAMPLERS)
def test_draws_are_those_of_the_textbook_algorithm(driver, name, dtype):
    """A fifth draw shows that the earlier ones took their share of the stream, and no more."""
    for form, size, skip in [("array", 40, 0), ("kernel", 8, 4)]:
        options = {"form": form, "seed": 2**40 + 1, "use": 5, "first_element": 3, "skip": skip}
        found = driver.sample(name, SAMPLERS[name][0], (size,), dtype, **options)
        expected = replay.draws(name, size, dtype, **options)
        np.testing.assert_allclose(found, expected, TOLERANCES[dtype], TOLERANCES[dtype])


@pytest.mark.parametrize("name", SAMPLERS)
def test_how_parameters_arrive_changes_no_draw(driver, name):
    def sample(parameters, form):
        return driver.sample(name, parameters, (1, 1000), np.float32, form=form)

    numbers = SAMPLERS[name][0]
    arrays = columns([numbers], np.float32)
    np.testing.assert_array_equal(sample(numbers, "array"), sample(arrays, "array"))
    built_from_vars = sample(arrays, "kernel")
    np.testing.assert_array_equal(sample(numbers, "kernel"), built_from_vars)
    np.testing.assert_array_equal(sample(numbers, "passed"), built_from_vars)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["Uniform", "Normal", "Gamma", "Poisson"])
def test_size_shape_and_sharding_change_no_draw(driver, name, form):
    def sample(*shape, first=0):
        return driver.sample(name, SAMPLERS[name][0], shape, form=form, first_element=first).ravel()

    whole = sample(40_961)
    np.testing.assert_array_equal(sample(40_960), whole[:-1])
    np.testing.assert_array_equal(sample(4096, 5, 2), whole[:-1])
    np.testing.assert_array_equal(sample(30_002, first=10_959), whole[10_959:])


def are_independent(x, y):
    """By their correlation, and by a table of one's sixteenths against the other's."""

    def sixteenths(sample):
        return np.searchsorted(np.quantile(sample[:4096], np.arange(1, 16) / 16), sample)

    table = np.bincount(16 * sixteenths(x) + sixteenths(y), minlength=256).reshape(16, 16)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    return min(stats.chi2_contingency(table).pvalue, stats.pearsonr(x, y).pvalue) >= SIGNIFICANCE


def test_slight_dependence_is_caught(driver):
    x, y = driver.sample("Normal", [0, 1], (2, DRAWS))
    assert are_independent(x, y)
    assert not are_independent(x, y + 0.03 * x)
    # Uncorrelated, as are two normals that share a radius of the wrong law.
    assert not are_independent(x, y * (1 + 0.05 * abs(x)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["Uniform", "Normal", "Gamma", "Poisson"])
def test_independence(driver, name, form):
    def sample(form=form, seed=10, **options):
        return driver.sample(name, SAMPLERS[name][0], (DRAWS,), form=form, seed=seed, **options)

    x = sample()
    pairs = {f"element + {n}": x.reshape(-1, 2, n).swapaxes(0, 1).reshape(2, -1) for n in (1, 2, 4)}
    pairs |= {f"seed + {n}": (x, sample(seed=10 + n)) for n in (1, WORD)}
    pairs |= {f"use + {n}": (x, sample(use=n)) for n in (1, WORD)}
    pairs["seed + 1 against use + 1"] = sample(seed=11), sample(use=1)
    if form == "kernel":
        pairs["the array form"] = x, sample("array")
        pairs |= {f"draw + {n}": (x, sample(skip=n)) for n in (1, 2, 4)}
    assert [what for what, pair in pairs.items() if not are_independent(*pair)] == []
