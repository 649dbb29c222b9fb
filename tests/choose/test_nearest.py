"""A date, a Keras pin and a refusal each lead to the nearest thing that works."""

from dataclasses import replace

import pytest

import envgen as api
from envgen import NoFitError, Target
from envgen.catalog.companions import Demand
from envgen.catalog.load import load_catalog
from envgen.choose.plans import plan_targets
from envgen.target.spec import parse_target

API_1 = "--tensorflow-api 1 to run TensorFlow 1 code on TensorFlow 2.5"


def planned(gpu="none", **keys):
    (plan,) = api.plan(Target(gpu=gpu, os="linux", **keys))
    return plan


def chosen(plan):
    return plan.stack.minor, plan.choice.keras.package, plan.choice.keras.version


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"tensorflow": "1.12"}, "use --tensorflow 1.15"),
        ({"tensorflow": "1.2"}, "use --tensorflow 1.15"),
        ({"keras": "1.2.2"}, "use --keras 2.0.8"),
        ({"tensorflow": "2.10", "keras": "3"}, "use --keras 2, or --tensorflow 2.16"),
        (
            {"gpu": "RTX 3060", "keras": "2.2.4"},
            f"use {API_1}, or --keras 2.4.3, or --gpu none for TensorFlow 1.15 on the CPU",
        ),
        (
            {"gpu": "RTX 3060", "tensorflow": "1.12"},
            f"use {API_1}, or --tensorflow 2.4, or --gpu none --tensorflow 1.15, on the CPU",
        ),
    ],
)
def test_a_hint_offers_the_nearest_version(keys, hint):
    with pytest.raises(NoFitError) as refusal:
        planned(**keys)
    assert refusal.value.hint == hint


def test_no_reason_says_that_a_keras_is_both_offered_and_refused():
    assert planned(keras="2.2.4").reasons[0].endswith("works with Keras 2.3.0 to 2.3.1, not 2.2.4.")


@pytest.mark.parametrize(
    ("day", "tensorflow", "keras", "python"),
    [
        ("2018-12", "1.15", "2.2.4", "3.6"),
        ("2019-10", "2.0", "2.3.1", "3.7"),
        ("2021-03", "2.4", "2.4.3", "3.8"),
    ],
)
def test_a_date_also_dates_keras_and_python(day, tensorflow, keras, python):
    plan = planned(as_of=day, tensorflow=tensorflow)
    assert (*chosen(plan), plan.choice.python) == (tensorflow, "keras", keras, python)


def test_a_card_that_forces_tensorflow_2_on_an_earlier_date_is_warned_of():
    assert "--gpu none" in planned("RTX 3060", as_of="2018-11").warnings[-1]


@pytest.mark.parametrize(
    ("pin", "expected"),
    [
        ("keras==2.2.4", ("1.15", "keras", "2.2.4")),
        ("keras>=2.4,<2.5", ("2.4", "keras", "2.4.3")),
        ("keras>=3.0,<3.4", ("2.17", "keras", "3")),
        ("tf-keras==2.16.0", ("2.16", "keras", "3")),
    ],
)
def test_an_added_keras_chooses_its_tensorflow(pin, expected):
    assert chosen(planned(add=[pin])) == expected


@pytest.mark.parametrize(
    ("guess", "declared", "expected"),
    [
        ({"made_on": "2018-10-01"}, ">=2.0", "2.0"),
        ({"made_on": "2018-10-01"}, ">=2.0,<2.5", "2.4"),
        ({"extra_limit": "<2.10"}, None, "2.9"),
        ({"extra_limit": "<2.10"}, "2.10.0", "2.10"),
    ],
)
def test_a_declared_tensorflow_beats_a_guess(guess, declared, expected):
    spec = parse_target(Target(gpu="none", os="linux", tensorflow=declared))
    (plan,) = plan_targets([replace(spec, demands=(Demand("old", **guess),))], load_catalog())
    assert plan.stack.minor == expected


def test_a_keras_whose_pins_tensorflow_refuses_is_not_offered():
    with pytest.raises(NoFitError) as refusal:
        planned(tensorflow="1.15", keras="2.2.2")
    assert "2.0.8 to 2.1.6 or 2.2.3 to 2.3.1, not 2.2.2" in " ".join(refusal.value.details)
