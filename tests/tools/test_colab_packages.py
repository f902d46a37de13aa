"""What Colab's set-up installs, and a real pip among packages that contradict each other."""

import os
import shutil
import subprocess
import tomllib
import zipfile
from importlib import metadata

import pytest

from helpers.course.paths import ROOT
from helpers.tools import packages
from helpers.tools.handout.readme import readme
from tests import local_index

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_each_dependency_is_known_by_its_module():
    """Else Colab would never install it. MODULE_OF holds the exceptions."""
    owners = metadata.packages_distributions()
    for requirement in PROJECT["dependencies"]:
        name = packages.name_in(requirement)
        modules = [each for each in owners if name in map(packages.name_in, owners[each])]
        # A package from conda may not list its files.
        assert not modules or any(packages.provides(requirement, each) for each in modules), name


def test_imports_are_followed_through_helpers_and_into_functions():
    assert "torchdiffeq" in packages.imported_by("from helpers.cnf.checks import known_flows")
    assert packages.imported_by("def f():\n    import pyro.infer as i") == {"pyro"}
    assert not packages.provides("torchdiffeq>=0.2", "torch")


def test_a_handout_names_the_libraries_of_its_own_lessons_alone():
    installed = readme(["10_advi_in_practice"], None).partition("%pip install")[2].split()
    assert {"pyro-ppl", "nbval", "torchdiffeq"} <= set(installed)
    assert not {"zuko", "jupyterlab"} & set(installed)


@pytest.mark.parametrize(
    ("lesson", "added"),
    [([], {"pooch": "1"}), (["42_own"], {"pyro_ppl": "1"})],
    ids=["a released cell", "a lesson with a library"],
)
@pytest.mark.slow
def test_a_conflict_stops_nothing_and_nothing_is_changed(
    lesson, added, tmp_path, tmp_path_factory, monkeypatch
):
    runtime, index = tmp_path / "runtime", tmp_path / "index"
    local_index.environment(runtime, tmp_path_factory, monkeypatch)
    for package in [
        ("torch", "2+cu", "nvidia_cublas==1", "absent"),
        ("nvidia_cublas", "2"),
        ("densities_and_doubt", "1", "torch", "torchdiffeq", "jupyterlab", "pyro-ppl", "pooch"),
    ]:
        with zipfile.ZipFile(local_index.wheel(tmp_path, *package)) as files:
            files.extractall(local_index.site_packages(runtime))
    for package in [
        ("torch", "3"),
        ("nvidia_cublas", "1"),
        ("torchdiffeq", "1", "torch>=2", "extra"),
        ("torchdiffeq", "2", "torch>=3"),
        ("extra", "1"),
        ("pooch", "1"),
        ("pyro_ppl", "1", "torch"),
    ]:
        local_index.wheel(index, *package)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", index.as_uri())
    shutil.copytree(ROOT / "helpers", tmp_path / "helpers")
    (tmp_path / "solutions").mkdir()
    (tmp_path / "solutions/42_own.py").write_text("# %%\nfrom pyro import infer", "utf-8")
    (tmp_path / "solutions/08_odin_cifar10.py").write_text("# %%\nimport pooch", "utf-8")

    before = local_index.versions(runtime)
    python = runtime / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    subprocess.run([python, "-m", "helpers.tools.colab", *lesson], cwd=tmp_path, check=True)
    assert local_index.versions(runtime) == before | {"torchdiffeq": "1", "extra": "1"} | added
