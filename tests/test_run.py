"""When run.py installs. The installer is replaced here; .ci/run runs the real one."""

import subprocess

import pytest

import run


@pytest.fixture
def commands(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("one", "utf-8")
    for name in ("VENV", "PYTHON", "STAMP", "UNFINISHED", "ROOT"):
        monkeypatch.setattr(run, name, tmp_path / getattr(run, name).relative_to(run.ROOT))
    seen = []

    def pretend(command, **_):
        seen.append(command[2])
        if command[2] == "venv":
            run.PYTHON.parent.mkdir(parents=True)
            run.PYTHON.touch()
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", pretend)
    return seen


def test_installs_once_and_says_what(commands, capsys):
    for with_tests in (True, True, False):
        run.install(with_tests)
    assert commands == ["venv", "pip"]
    assert capsys.readouterr().out.count("Downloading PyTorch") == 1


def test_updates_in_place_for_tests_or_new_dependencies(commands):
    run.install(False)
    run.install(True)
    (run.ROOT / "pyproject.toml").write_text("two", "utf-8")
    run.install(True)
    assert commands == ["venv", "pip", "pip", "pip"]


def test_interrupted_install_starts_clean(commands, monkeypatch):
    pretend = subprocess.run

    def interrupted(command, **_):
        result = pretend(command)
        if command[2] == "pip":
            (run.VENV / "half-written").touch()
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(subprocess, "run", interrupted)
    with pytest.raises(SystemExit, match="Run the same command"):
        run.main(["lab"])
    monkeypatch.setattr(subprocess, "run", pretend)
    run.install(False)
    assert commands == ["venv", "pip", "venv", "pip"]
    assert not (run.VENV / "half-written").exists()
    assert not run.UNFINISHED.exists()
