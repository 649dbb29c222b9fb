"""Print the attributes that Keras keeps at the top of an HDF5 file, as JSON.

It is a program of its own because the HDF5 library can crash or hang on a damaged file.
"""

from __future__ import annotations

import json
import sys

import h5py


def attributes(path: str) -> dict[str, object]:
    # Locking fails on many network drives, and on a file that a training run has open.
    with h5py.File(path, "r", locking=False) as file:
        # Names only: following a link could open another file.
        found: dict[str, object] = {"names": [*file.attrs, *file][:100]}
        for key in ("keras_version", "backend", "model_config"):
            value = file.attrs.get(key)
            if isinstance(value, bytes | str):
                found[key] = value.decode() if isinstance(value, bytes) else value
        return found


if __name__ == "__main__":
    try:
        print(json.dumps(attributes(sys.argv[1])))
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        print(json.dumps({"error": str(error)}))
