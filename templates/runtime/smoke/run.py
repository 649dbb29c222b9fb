"""What the stages of one run share."""

import json
import os
import sys

from ..shared.installed import pip_packages
from .core import REINSTALL, Failed, Skipped, title
from .driver import cards_without_kernels, driver_fault, probe_driver, visible_devices
from .expected import EXPECTED
from .worker import Worker

STAGE_SECONDS = 300
PTX_SECONDS = 3600


class Run:
    def __init__(self, options, scratch, say):
        self.options = options
        self.scratch = scratch
        self.say = say
        self.packages = pip_packages(sys.path)
        self.worker = None
        self.tensorboard = None  # Its process, if it was started ahead of its stage.
        self.variables = {}  # What the worker was given on top of this process's.
        self.version = None  # The back end's.
        self.libraries = {}
        self.driver = None
        self.driver_fault = None
        self.devices = []  # The GPUs that it lists, such as /GPU:0.

    def start_worker(self):
        """Probe the driver first: which cards TensorFlow sees is fixed once it starts."""
        variables = {"TF_CPP_MIN_LOG_LEVEL": "0"}
        if EXPECTED["cuda_from"]:
            try:
                self.driver = self.call_apart(
                    probe_driver, who="the NVIDIA driver", fix="reinstall the NVIDIA driver"
                )
                self.driver_fault = driver_fault(self.driver)
            except Failed as failure:
                self.driver_fault = failure
            visible = "-1" if self.driver_fault else visible_devices(self.driver)
            if visible is not None:
                variables["CUDA_VISIBLE_DEVICES"] = visible
            # Or TensorFlow would not name a library that it fails to open.
            variables["TF_CPP_VMODULE"] = "dso_loader=2"
        if EXPECTED["on_cpu"]:
            variables["CUDA_VISIBLE_DEVICES"] = "-1"
        if self.driver_fault and EXPECTED["backend"]["name"] == "jax":
            variables["JAX_PLATFORMS"] = "cpu"  # Its CUDA 13 plug-in can crash without a driver.
        self.variables = variables
        self.worker = Worker(variables)

    def call(self, function, *arguments, fix=REINSTALL):
        """Run a task in the process that has the back end."""
        return self.worker.call(function, arguments, self.patience, title(), fix)

    def try_out(self, function, arguments, who):
        """Run a task that may fail with no harm to later ones, which then get a new process."""
        if self.worker is None:
            self.start_worker()
        try:
            return self.worker.call(function, arguments, self.patience, who)
        except Failed as failure:
            failure.log = self.worker.log(lines=40)
            self.worker = Worker(self.variables)
            raise

    def call_apart(self, function, who, fix=REINSTALL):
        """Run a task in a process of its own."""
        worker = Worker({})
        try:
            return worker.call(function, [], self.options.timeout or STAGE_SECONDS, who, fix)
        finally:
            worker.stop()

    def tell_envgen(self, **event):
        """For the progress that envgen shows. Returns whether it listens."""
        if "ENVGEN_SMOKE_EVENTS" not in os.environ:
            return False
        self.say("event: " + json.dumps(event))
        return True

    def notice(self, text):
        if not self.tell_envgen(notice=text):
            self.say(text)

    def no_gpu(self, failure):
        """What to raise for the lack of a GPU."""
        if self.options.allow_cpu:
            return Skipped(failure.cause)
        return Failed(failure.cause, failure.fix + ". To test without a GPU, add --allow-cpu")

    @property
    def patience(self):
        """Seconds for a stage that runs TensorFlow."""
        return self.options.timeout or (PTX_SECONDS if self.compiles_ptx else STAGE_SECONDS)

    @property
    def compiles_ptx(self):
        """Whether the driver must first compile the GPU code, for a card of this machine."""
        lacking = cards_without_kernels(self.driver, EXPECTED["machine_code"])
        return bool(lacking) and not self.driver_fault

    @property
    def standin(self):
        return bool(self.driver and self.driver["standin"])
