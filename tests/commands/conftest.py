import shutil

import pytest

from envgen.environment import changing
from envgen.hardware import host
from envgen.resolve import draft


@pytest.fixture
def replay(alone, monkeypatch):
    """Once called, the lock and the download are made once, so that each step is quick to try."""
    seen = {}

    def once(module, name, then=lambda result, *_: result):
        real = getattr(module, name)

        def replayed(*arguments, **options):
            if name not in seen:
                seen[name] = real(*arguments, **options)
            return then(seen[name], *arguments)

        monkeypatch.setattr(module, name, replayed)

    def restaged(files, *arguments):
        kept, place = alone.parent / "staged", arguments[2].work / "pip"
        shutil.copytree(*((kept, place) if kept.exists() else (place, kept)))
        return files

    def start():
        once(draft, "lock")
        once(draft, "render_bundle")
        once(host, "detect")
        once(changing, "stage_pip", restaged)

    return start
