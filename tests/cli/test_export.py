import shutil
from pathlib import Path

import pytest

import sysid_subspace as sid
from sysid_subspace.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "saved/narx-1.json", tmp_path / "m.json")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("rig.m", {}),
        ("rig.c --estimator", {"estimator": True}),
        ("rig.c --precision single --disturbance", {"precision": "single", "disturbance": True}),
    ],
)
def test_the_command_writes_what_the_method_does(tmp_path, capsys, line, options):
    assert main(["export", "m.json", *line.split()]) == 0
    (tmp_path / "own").mkdir()
    sid.load("m.json").export(tmp_path / "own" / line.split()[0], **options)
    said = capsys.readouterr().err
    for path in (tmp_path / "own").iterdir():
        assert Path(path.name).read_bytes() == path.read_bytes()
        assert path.name in said


def test_the_command_keeps_a_users_file_unless_forced(capsys):
    Path("rig.h").write_text("int mine;")
    assert main(["export", "m.json", "rig.c"]) == 1
    assert "rig.h exists and is no earlier export" in capsys.readouterr().err
    assert (Path("rig.h").read_text(), Path("rig.c").exists()) == ("int mine;", False)
    assert main(["export", "m.json", "rig.c", "--force"]) == 0
    assert "rig_step" in Path("rig.h").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.json rig.txt", "must end in .c"),
        ("none.json rig.c", "none.json"),
        ("m.json nowhere/rig.c", "folder does not exist"),
        ("m.m m.m --force", "named twice"),
    ],
)
def test_a_mistake_gets_one_line(capsys, line, message):
    shutil.copy("m.json", "m.m")
    assert main(["export", *line.split()]) == 1
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said
