"""`envgen plan`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envgen.base.wording import listing
from envgen.catalog.load import load_catalog
from envgen.choose.alternatives import mentions
from envgen.model.plan import Plan
from envgen.report import Reporter
from envgen.resolve.held import (
    plans_for,
    unsettled,
    warn_of_local_driver,
)
from envgen.resolve.request import Request, declare
from envgen.target.manifest import read_manifest

if TYPE_CHECKING:
    from envgen.bundle.record import Record


def plan_bundle(request: Request, bundle: Path | None, reporter: Reporter) -> list[Plan]:
    """What `make` would choose. With no bundle, the request stands alone."""
    saved = read_manifest(bundle) if bundle else None
    record = None
    if bundle and saved:
        from envgen.bundle.record import read_record

        record = read_record(bundle)
    plans = plans_for(declare(saved, request, reporter), record)
    plans = [replace(p, reasons=(*p.reasons, *mentions(p, load_catalog()))) for p in plans]
    return warn_of_local_driver([_as_far_as_known(plan, record) for plan in plans])


def _as_far_as_known(plan: Plan, keep: Record | None) -> Plan:
    names = [each.name for each in unsettled(plan.spec, keep)]
    if not names:
        return plan
    shown = listing(names if len(names) < 5 else [*names[:3], f"{len(names) - 3} more"])
    caveat = (
        f"This plan was made offline. `envgen make` looks up {shown}, "
        "and may then choose another TensorFlow, Keras or Python."
    )
    return replace(plan, reasons=(*plan.reasons, caveat))
