"""One environment that is to be brought to one lock."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from envgen.bundle.receipt import Receipt, read_receipt
from envgen.bundle.record import Record
from envgen.environment.difference import Difference, Provided, difference
from envgen.environment.held import Key
from envgen.environment.place import Place, receipt_for
from envgen.environment.testing import Trial
from envgen.errors import InputError


@dataclass(frozen=True)
class Job:
    bundle: Path
    record: Record
    place: Place
    # The target's generated files. For a lock that is still on trial, they are not in the bundle.
    folder: Path
    allow_cpu: bool = False
    # Whether all that the user installed by hand may go, or else which of it.
    exact: bool = False
    unwanted: Collection[Key] = ()
    trial: Trial | None = None

    @property
    def allows_cpu(self) -> bool:
        """An environment that is changed keeps the --allow-cpu that it was installed with."""
        receipt = read_receipt(self.place.prefix)
        return self.allow_cpu or bool(receipt and receipt.allow_cpu)

    def difference(self) -> Difference:
        target, prefix = self.place.target, self.place.prefix
        return difference(
            self.bundle, self.record, target, prefix, exact=self.exact, unwanted=self.unwanted
        )

    def receipt(self, provided: Provided) -> Receipt:
        return receipt_for(self.bundle, self.folder, self.place, provided, allow_cpu=self.allow_cpu)

    def require_room_for_conda(self, *, venv: bool) -> None:
        if venv and self.place.target.summary.needs_conda:
            raise InputError(
                "a venv cannot hold this bundle: part of it comes from conda-forge",
                hint="leave out --venv, and give a new --prefix if it had one; "
                "envgen needs no conda to make a conda environment",
            )
