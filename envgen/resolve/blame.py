"""When a target does not solve, find the package to blame and word the refusal."""

from __future__ import annotations

from dataclasses import replace

from envgen.base.wording import listing
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import TENSORFLOW
from envgen.errors import NoFitError
from envgen.model.conflict import Conflict
from envgen.model.plan import Plan
from envgen.solve.layers import solve_target
from envgen.solve.problem import Problem
from envgen.solve.session import Solvers
from envgen.target.dependency import Dependency

_MOST_SUSPECTS = 8


def blame(problem: Problem, solvers: Solvers, conflict: Conflict) -> NoFitError:
    """Name the added package that breaks the stack by itself, if one does."""
    plan, added = problem.plan, problem.plan.spec.dependencies
    stack = f"{plan.stack.title} on Python {plan.choice.python}"
    # Of a long list, only those that the solver named are worth a solve each.
    named = tuple(each for each in added if each.name in conflict.involves)
    likely = (added if len(added) <= _MOST_SUSPECTS else named or added)[:_MOST_SUSPECTS]
    for suspect in (None, *likely):
        own = solve_target(problem.with_only([suspect] if suspect else []), solvers)
        # A trial stops before conda, whose date may not have given way yet.
        if not isinstance(own, Conflict) or (own.in_conda and not conflict.in_conda):
            continue
        if suspect:
            message = f"{suspect} does not fit {stack}"
            hint = _way_out(str(suspect), suspect, own, plan)
        elif plan.stack.torch and "torch" in own.involves:
            # It is in the stack only because one of these needs it.
            who = listing({d.package: None for d in plan.spec.demands if d.torch is not None})
            message, hint = f"{who} does not fit {stack}", _way_out(who, None, own, plan)
            own = replace(own, detail=(*own.detail, "Any other torch brings another cuDNN."))
        else:
            message, hint = f"the package indexes cannot supply {stack}", _other_stack(own, plan)
        return NoFitError(message, details=own.detail, solver_text=own.solver_text, hint=hint)
    verb = "do not fit together with" if len(likely) > 1 else "does not fit"
    return NoFitError(
        f"{listing(map(str, likely)) or 'the set of packages'} {verb} {stack}",
        details=conflict.detail,
        solver_text=conflict.solver_text,
        hint="loosen their versions, or put some in another environment",
    )


def _other_stack(conflict: Conflict, plan: Plan) -> str:
    if plan.spec.with_r and any(name.startswith("r-") for name in conflict.involves):
        return "leave out --with-r and use your own R: conda-forge lacks these R packages"
    return f"{_others(plan)}; a mirror may also lack these packages"


def _others(plan: Plan) -> str:
    """--tensorflow is refused with another back end."""
    option = "--tensorflow" if plan.stack.backend == TENSORFLOW else "--backend"
    return f"try another --python or {option}"


def _way_out(package: str, dependency: Dependency | None, conflict: Conflict, plan: Plan) -> str:
    name = dependency.name if dependency else ""
    is_second = conflict.kind == "second-build" or name == "tensorflow"
    if is_second and plan.stack.backend == TENSORFLOW:
        return f"leave {package} out: envgen brings TensorFlow, and --tensorflow picks its version"
    if "torch" in conflict.involves and plan.stack.runtime and plan.stack.backend == TENSORFLOW:
        torches = {s.torch.version: None for s in load_catalog().pairs_on(None) if s.torch}
        return (
            f"give {package} an environment of its own, such as one with --backend torch. Only "
            f"torch {listing(torches, 'or')} can share a CUDA with TensorFlow, from 2.18 on"
        )
    if conflict.kind == "cuda":
        return f"give {package} an environment of its own: it brings another CUDA or cuDNN"
    if conflict.kind == "python":
        return "choose a Python that it accepts with --python"
    if name == "keras":
        return "choose Keras with --keras"
    if dependency and dependency.is_direct:
        return f"change what {package} says that it needs, or {_others(plan)}"
    if conflict.kind == "missing":
        return "check the package's name and version"
    is_held_back = plan.rejected and plan.stack.backend == TENSORFLOW
    newer = ", or a card and system that allow a newer TensorFlow" if is_held_back else ""
    return f"drop or loosen its version, or {_others(plan)}{newer}"
