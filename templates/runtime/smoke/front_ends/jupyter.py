"""The jupyter stage."""

import os

from .kernel import check_kernel
from .shared import CONNECT, connected_file, front_end_stage


@front_end_stage("jupyter")
def check_jupyter(run, settings):
    folder = os.path.dirname(connected_file("jupyter", "kernel.json"))
    return check_kernel(run, "the kernel " + os.path.basename(folder), folder, CONNECT)
