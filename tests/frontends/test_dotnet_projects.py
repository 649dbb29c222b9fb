"""TensorFlow.NET on a Windows driver held to CUDA 10.1. NuGet's real packages are never fetched."""

import json

import pytest

from tests.frontends import nuget
from tests.frontends.conftest import plan_for, write_files
from tests.support.running import envgen, pins

PINS = {
    "TensorFlow.NET": "0.33.0",
    "TensorFlow.Keras": "0.4.0",
    "SciSharp.TensorFlow.Redist-Windows-GPU": "2.3.1",
}
PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <Import Project="gpu-env/dotnet/TensorFlow.props" />
  <PropertyGroup><TargetFramework>net8.0</TargetFramework></PropertyGroup>
  <ItemGroup>{}</ItemGroup>
</Project>"""


@pytest.mark.network
def test_the_bundle(tmp_path, windows_channel):
    target = ("--gpu", "GTX 1650", "--os", "windows", "--cuda", "10.1", "--for", "dotnet")
    envgen("make", *target, cwd=tmp_path, env=windows_channel)
    bundle = tmp_path / "gpu-env"
    assert pins(bundle / "requirements.txt")["tensorflow"].startswith("2.3.")
    for pin in ("cudatoolkit=10.1.", "cudnn=7.6."):
        assert pin in (bundle / "environment.yml").read_text()
    assert 'Windows-GPU" Version="[2.3.1]"' in (bundle / "dotnet/TensorFlow.props").read_text()
    assert '"cudart64_101.dll"' in (bundle / "dotnet/SmokeTest.cs").read_text()
    assert "dotnet/launch.py dotnet run" in (bundle / "README.md").read_text()


@pytest.mark.slow
class TestMsbuild:
    @pytest.fixture(autouse=True)
    def project(self, desk):
        write_files(desk.bundle, plan_for("dotnet", os="windows", cuda="10.1"))
        (desk.project / "Own.cs").write_text("class Own {}")
        nuget.use_only(desk.home, desk.home / "feed")

    def test_it_evaluates_the_pins_and_leaves_the_smoke_test_out(self, desk, dotnet):
        (desk.project / "app.csproj").write_text(PROJECT.format(""))
        asked = ("-getItem:PackageReference", "-getItem:Compile", "-nodeReuse:false")
        items = json.loads(desk.run(dotnet, "msbuild", *asked).out)["Items"]
        versions = {item["Identity"]: item["Version"] for item in items["PackageReference"]}
        assert versions == {name: f"[{version}]" for name, version in PINS.items()}
        assert [item["Identity"] for item in items["Compile"]] == ["Own.cs"]

    def test_it_refuses_a_second_redist(self, desk, dotnet):
        cpu = '<PackageReference Include="SciSharp.TensorFlow.Redist" Version="2.3.1" />'
        (desk.project / "app.csproj").write_text(PROJECT.format(cpu))
        said = desk.run(dotnet, "restore", "--disable-build-servers", expect=1).out
        assert "Remove SciSharp.TensorFlow.Redist: " in said
