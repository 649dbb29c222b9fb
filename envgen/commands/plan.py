"""`envgen plan`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envgen.base.wording import listing
from envgen.bundle.record import Record, read_record
from envgen.catalog.load import load_catalog
from envgen.choose.alternatives import mentions
from envgen.model.plan import Plan
from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve.held import held_target, plans_for, unsettled, warn_of_local_driver
from envgen.resolve.repinning import possible_offline
from envgen.resolve.request import Request, read_request
from envgen.target.manifest import read_manifest


def plan_bundle(request: Request, bundle: Path | None, reporter: Reporter) -> list[Plan]:
    """What `make` would choose. With no bundle, the request stands alone."""
    saved = read_manifest(bundle) if bundle else None
    record = read_record(bundle) if bundle and saved else None
    read = read_request(saved, request, reporter, bundle, record)
    adoption = read.adoption and possible_offline(read.adoption, read.manifest, record)
    plans = plans_for(read.settle(reporter, adoption), record, may_move=bool(adoption))
    return warn_of_local_driver([_described(p, record, adoption or Adoption()) for p in plans])


def _described(plan: Plan, keep: Record | None, adoption: Adoption) -> Plan:
    return replace(
        plan,
        reasons=(*plan.reasons, *mentions(plan, load_catalog()), *_caveats(plan, keep)),
        inferred=tuple(each.to_json() for each in adoption.inferred),
        unknown_imports=adoption.unknown_imports,
    )


def _caveats(plan: Plan, keep: Record | None) -> list[str]:
    target = held_target(plan.spec, keep)
    locked = {package.source for package in target.lock.pip} if target else set()
    direct = (d for d in plan.spec.dependencies if d.is_direct and d.source not in locked)
    names = [each.spelling or each.name for each in unsettled(plan.spec, keep)]
    names += [each.name or str(each) for each in direct]
    if not names:
        return []
    shown = listing(names if len(names) < 5 else [*names[:3], f"{len(names) - 3} more"])
    return [
        f"This plan was made offline. `envgen make` looks up {shown}, "
        "and may then choose another TensorFlow, Keras or Python."
    ]
