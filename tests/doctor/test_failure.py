from envgen.doctor.failure import failure_in


def test_a_short_path_is_found_after_the_program_changed_its_folder(tmp_path):
    for name in ("train.py", "utils.py"):
        (tmp_path / name).touch()
    frames = (
        f'  File "{file}", line 1, in <module>\n' for file in ("train.py", tmp_path / "utils.py")
    )
    failure = failure_in(f"Traceback (most recent call last):\n{''.join(frames)}KeyError: 1")
    assert failure.files == [tmp_path / "train.py", tmp_path / "utils.py"]
