"""The GPU stages, with scripted answers in place of the cards. Real installs do the sums."""

from types import SimpleNamespace

import pytest

from tests.runtime.test_build import load, smoke_test


def test_a_second_card_that_cannot_convolve_fails_the_test():
    script = load(smoke_test({"cuda_from": "wheels"}))

    def call(function, device, fix):
        if (function.__name__, device) == ("predict", "/GPU:1"):
            raise script["Failed"]("No algorithm worked", fix)

    run = SimpleNamespace(devices=["/GPU:0", "/GPU:1"], call=call, standin=False)
    with pytest.raises(script["Failed"], match="GPU:1 is listed but unusable: No algorithm"):
        script["check_train"](run)


def test_a_listed_card_that_the_framework_has_no_code_for_fails_the_test():
    script = load(smoke_test({"on_cpu": False, "gpus": [], "serves": [["7.5", "13.0"]]}))
    script["title"], script["gpu_fix"] = lambda: "torch", lambda run: ""
    answers = {"list_gpus": 2, "list_kernels": ["7.5", "8.0", "9.0"]}
    cards = {"RTX 3060": "8.6", "RTX 5090": "12.0"}
    run = SimpleNamespace(
        driver={"gpus": [{"name": n, "compute_capability": c} for n, c in cards.items()]},
        driver_fault=None,
        compiles_ptx=False,
        call=lambda function, fix=None: answers[function.__name__],
    )
    with pytest.raises(script["Failed"], match=r"torch has no GPU code for RTX 5090\b"):
        script["check_device"](run)


def test_a_mac_that_computes_wrongly_is_told_both_ways_out(alone):
    script = load(smoke_test({"packages": {"tensorflow-metal": "1.2.0"}}))
    failure = script["wrong_result"]("predict() is wrong by up to 2")
    assert "envgen make --gpu none, or envgen make --gpu none --backend torch" in failure.fix
