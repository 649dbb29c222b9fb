"""Judges the NVIDIA driver and its cards, without TensorFlow."""

import os
import platform

from ..shared.driver import DRIVER_FILE, query_driver
from .core import Failed, numbers, task
from .expected import EXPECTED


@task
def probe_driver():
    return query_driver()


def install_driver():
    where = " in Windows (never inside WSL), then run `wsl --shutdown`" if EXPECTED["wsl"] else ""
    return "install NVIDIA driver {} or newer{}".format(EXPECTED["min_driver"], where)


def ruled_out(gpu):
    """Whether the bundle cannot serve such a card, be it one that it was made for or another."""
    for declared in EXPECTED["gpus"]:
        if declared["compute_capability"] == gpu["compute_capability"]:
            return not declared["usable"]
    own = numbers(gpu["compute_capability"])
    return not any(numbers(first) <= own < numbers(beyond) for first, beyond in EXPECTED["serves"])


def cards_without_kernels(driver, kernels):
    """Of the cards left in. Machine code runs on its own generation, from its own minor up."""
    built = [numbers(each) for each in kernels or ()]
    cards = [gpu for gpu in driver["gpus"] if not ruled_out(gpu)] if driver else []
    return [
        gpu["name"]
        for gpu, own in ((gpu, numbers(gpu["compute_capability"])) for gpu in cards)
        if built and not any(each[0] == own[0] and each <= own for each in built)
    ]


def driver_fault(driver):
    """Why this driver gives the stack no GPU, as a Failed, or None."""
    if driver is None and platform.release().endswith("-Microsoft"):
        return Failed("WSL 1 has no GPU access", "move to WSL2: wsl --set-version NAME 2")
    if driver is None:
        return Failed(
            "no NVIDIA driver: {} was not found".format(DRIVER_FILE),
            install_driver() + "; in a container, pass the GPU in (--gpus all, or --nv)",
        )
    if driver["state"] == "stub":
        return Failed(
            "{} is CUDA's stub for linking, not a driver".format(driver["path"]),
            "take its folder off LD_LIBRARY_PATH",
        )
    if driver["state"] == "mismatch":
        return Failed(
            "the driver's library and its kernel module are different versions",
            "restart the machine; if that does not help, reinstall the driver",
        )
    if driver["state"] == "broken":
        return Failed(
            "the NVIDIA driver did not start (CUDA error {})".format(driver["status"]),
            "restart the machine and check that nvidia-smi works; if not, " + install_driver(),
        )
    if not driver["gpus"]:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        if hidden is not None:
            return Failed(
                "the driver reports no GPU, and CUDA_VISIBLE_DEVICES is {!r}".format(hidden),
                "unset CUDA_VISIBLE_DEVICES; on a cluster, ask the scheduler for a GPU",
            )
        return Failed(
            "the driver reports no GPU",
            "check that nvidia-smi lists the card; on a cluster, run this on a GPU node",
        )
    if numbers(driver["cuda"]) < numbers(EXPECTED["driver_cuda"]):
        return Failed(
            "the NVIDIA driver is too old: it runs CUDA up to {}, and this bundle needs {}".format(
                driver["cuda"], EXPECTED["driver_cuda"]
            ),
            "{}, or make the bundle again with --driver {}".format(
                install_driver(), driver["version"] or "and the version that nvidia-smi shows"
            ),
        )
    if all(ruled_out(gpu) for gpu in driver["gpus"]):
        return Failed(
            "this bundle cannot use {}".format(", ".join(gpu["name"] for gpu in driver["gpus"])),
            "make a bundle with that card as its only --gpu",
        )
    return None


def visible_devices(driver):
    """A CUDA_VISIBLE_DEVICES without the cards that are ruled out, or None if none is."""
    keep = [index for index, gpu in enumerate(driver["gpus"]) if not ruled_out(gpu)]
    if len(keep) == len(driver["gpus"]):
        return None
    current = os.environ.get("CUDA_VISIBLE_DEVICES")
    return ",".join(current.split(",")[index] if current else str(index) for index in keep)
