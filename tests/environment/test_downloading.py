from envgen.environment.downloading import watching
from envgen.report import Reporter


def test_only_the_largest_download_under_way_gets_a_line_and_never_a_tiny_one():
    steps, reporter = [], Reporter()
    reporter.step = steps.append
    with watching({"tiny": 200_000, "large": 411_000_000, "small": 4_000_000}, reporter) as listen:
        for name in ("tiny", "large", "small"):
            listen(f"Downloading {name} (1.0MiB)")
    assert steps == ["Downloading large (411 MB)"]
