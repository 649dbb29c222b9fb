"""No token or path of this machine reaches a bundle, whatever it looks like."""

import random
import string
import zipfile

import pytest
from conda_lock.lockfile import parse_conda_lock_file

import envgen as api
from envgen.bundle.record import read_record
from envgen.model.addresses import shareable
from envgen.model.lock import LOCAL_FOLDER, Lock, PipFile, PipPackage
from envgen.target.options import Index
from tests.formats.test_format_1 import FORMATS
from tests.support import indexes
from tests.support.running import LINUX, contents, edit, envgen

WHEEL, DIGEST = "lab_tools-1.0-py3-none-any.whl", "0123456789abcdef" * 4


def kept(url, index=None, stated=()):
    package = PipPackage("lab-tools", "1.0", (PipFile(WHEEL, DIGEST, 1, url),), index=index)
    (package,) = shareable(Lock((), (package,), None, None), stated).pip
    return package.files[0].url, package.index


@pytest.mark.parametrize(
    "path",
    [
        f"packages/a1/38/{'d0' * 30}",
        f"pypi/packages/a1/38/{'d0' * 30}",
        "packages/Lab_Tools/1.0",
        "root/pypi/+f/012/3456789abcdef",
        "files",
    ],
)
def test_a_usual_layout_is_kept_without_its_login_and_query(path):
    url = f"https://ada:pw@x.example/{path}/{WHEEL}?signature=abc"
    assert kept(url)[0] == f"https://x.example/{path}/{WHEEL}"


def test_any_token_anywhere_in_a_path_is_withheld():
    chance = random.Random(3)
    for _ in range(500):
        letters = chance.choice([string.ascii_lowercase, "0123456789abcdef", string.ascii_letters])
        token = "".join(chance.choices(letters, k=chance.choice([6, 8, 16, 32, 40, 60, 64])))
        parts = chance.sample(["simple", "packages", "files", "lab-tools", "1.0"], 3)
        parts.insert(chance.randrange(4), chance.choice(["{}", "t-{}", "simple;{}"]).format(token))
        address = f"https://x.example/{'/'.join(parts)}"
        url, index = kept(f"{address}/{WHEEL}", address)
        assert (url, token in index, "x.example" in index) == ("", False, True)


def test_what_envgen_yml_states_is_kept_on_that_host_alone():
    stated = [Index("lab", "https://x.example/repository/ours/simple")]
    url = f"https://x.example/repository/ours/packages/{WHEEL}"
    assert kept(url, stated[0].url, stated) == (url, stated[0].url)
    assert kept(url.replace("x.", "y."), None, stated)[0] == ""


def test_a_folder_is_not_named():
    assert kept(f"file:///home/ada/{WHEEL}", "file:///home/ada") == ("", LOCAL_FOLDER)


def test_an_index_with_a_token_in_its_path(index, bundle):
    private = indexes.Index()
    private.add("labtools", "1.0")
    private.token, reply = "/quietword/lab", private.reply

    def below_the_token(path):
        found = reply(path)
        return found and (found[0], found[1].replace(b'"/files', b'"/quietword/lab/files'))

    private.reply = below_the_token
    env = {"PIP_EXTRA_INDEX_URL": f"{private.url}{private.token}/simple"}
    envgen("make", *LINUX, "--add", "labtools", "--export", "pylock", env=env)
    private.close()
    assert [name for name, data in contents(bundle).items() if b"quietword" in data] == []
    locked = {
        p.name: p.categories for p in parse_conda_lock_file(bundle / "conda-lock.yml").package
    }
    assert (locked["labtools"], locked["six"]) == ({"no-address"}, {"main"})
    assert "--no-deps -r requirements-conda.txt" in (bundle / "README.md").read_text()
    assert api.check() == []


def test_a_local_folder_and_a_local_channel(index, alone, bundle):
    (folder := alone.parent / "wheels").mkdir()
    (folder / "labtools-1.0-py3-none-any.whl").write_bytes(indexes.wheel_bytes("labtools", "1.0"))
    channel = indexes.write_channel(alone.parent / "channel", index.conda)
    env = {"UV_FIND_LINKS": folder, "ENVGEN_CONDA_CHANNEL": channel}
    envgen("make", *LINUX, "--add", "labtools", "--export", "pylock", "--export=explicit", env=env)
    here = alone.parent.name.encode()
    assert [name for name, data in contents(bundle).items() if here in data] == []


def test_an_address_that_an_earlier_release_wrote_is_not_written_again(alone):
    with zipfile.ZipFile(FORMATS / "2.zip") as archive:
        archive.extractall(alone)
    edit(alone / "dated/conda-lock.yml", "/files/tqdm", "/quietword/files/tqdm")
    (target,) = read_record(alone / "dated").targets
    urls = {package.name: package.files[0].url for package in target.lock.pip}
    assert urls["tqdm"] == ""
    assert urls["six"].endswith("/files/six-1.16.0-py3-none-any.whl")
