"""What it takes to pack and install a bundle of the loopback index's empty packages."""

from envgen.environment import testing


def serve_conda_files(index):
    """The loopback channel lists packages that it has no files for, so give it some."""
    reply = index.reply

    def with_files(path):
        name = path.rpartition("/")[2]
        if path.endswith(".tar.bz2"):
            return "application/octet-stream", name.removesuffix(".tar.bz2").encode()
        return reply(path)

    index.reply = with_files
    return index


def without_smoke_test(monkeypatch):
    """An empty TensorFlow cannot pass it."""
    monkeypatch.setattr(testing, "run_smoke_test", lambda *_, **__: {"ok": True})
