"""A model exports straight from an archive, and nothing in one reaches outside a scratch folder."""

import gzip
import shutil
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest

from exporters.paddle_files import op, runner, write_model
from ort_detops.cli import main
from ort_detops.recipe import Recipe
from ort_detops_exporters import ModelFileError, export_paddle, inspect_paddle
from ort_detops_exporters.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_MEMBERS

BIAS = np.random.default_rng(0).normal(size=500).astype(np.float32)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


@pytest.fixture
def folder(tmp_path):
    add = op("elementwise_add", {"X": "x", "Y": "bias"}, {"Out": "y"})
    folder = write_model(tmp_path / "source/检测 infer", [add], {"x": [-1, 500]}, ["y"], {"bias": BIAS})
    (folder / "infer_cfg.yml").write_text("label_list: [cat, dog]")
    (folder / "._model.pdmodel").write_bytes(b"what macOS adds")
    return folder


def packed(folder, kind="gztar"):
    return folder.parents[1] / shutil.make_archive(folder.parents[1] / "model", kind, folder.parent)


def refusal(path):
    with pytest.raises(ModelFileError) as caught:
        export_paddle(path)
    return str(caught.value)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *[("tar", "a.tar"), ("gztar", "a.tar.gz"), ("gztar", "a.tgz"), ("zip", "A.ZIP")],
        *[("gztar", "a.tar"), ("zip", "a.tar"), ("tar", "a.tar@key=1"), ("gztar", "a"), ("zip", "download")],
    ],
)
def test_gives_the_model_and_its_config(folder, tmp_path, kind, name):
    archive = packed(folder, kind).rename(tmp_path / name)
    model = export_paddle(archive)
    np.testing.assert_array_equal(runner(model)({"x": np.zeros((1, 500), np.float32)})["y"], [BIAS])
    assert Recipe.load(model).labels == ("cat", "dog")
    assert inspect_paddle(archive).graph_file == archive / folder.name / "model.pdmodel"


def test_the_commands_take_it(folder, tmp_path, capsys):
    archive = packed(folder)
    for command in (["inspect", str(archive)], ["export", str(archive), "-o", str(tmp_path / "a.onnx")]):
        with pytest.raises(SystemExit, match="0"):
            main(command)
    printed = capsys.readouterr().out
    assert "cat, dog" in printed
    assert "2 labels" in printed


def test_a_model_deep_in_its_makers_folders(folder, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(folder, "home/aistudio/work/PaddleDetection/output_inference/ppyoloe")
    assert inspect_paddle(tmp_path / "a.tar").has_weights


def test_each_of_several_models_exports_by_the_path_that_is_listed(folder, capsys):
    (shutil.copytree(folder, folder.with_name("small")) / "infer_cfg.yml").write_text("label_list: [fox]")
    archive = packed(folder, "zip")
    listed = [line.strip() for line in refusal(archive).splitlines()[1:]]
    assert [Recipe.load(export_paddle(path)).labels for path in listed] == [("fox",), ("cat", "dog")]
    assert inspect_paddle(archive / "small").graph_file == archive / "small/model.pdmodel"
    assert f"{archive / 'large'} does not exist" in refusal(archive / "large")
    with pytest.raises(SystemExit, match="1"):
        main(["export", str(archive / "small"), "-o", str(archive)])
    assert "overwrite the input" in capsys.readouterr().err


def test_a_zip_with_backslashes(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("infer\\", b"")
        for file in folder.iterdir():
            archive.write(file, f"infer\\{file.name}")
    assert inspect_paddle(tmp_path / "a.zip").has_weights


def test_messages_name_the_archive(folder):
    (folder / "model.pdiparams").unlink()
    archive = packed(folder)
    assert f"The weights of {archive / folder.name / 'model.pdmodel'} are missing" in refusal(archive)


@pytest.mark.parametrize(
    "name", ["../../../escaped", "a/../../../../escaped", "{root}/escaped", "..\\x", "C:x"]
)
def test_names_that_lead_out(tmp_path, name):
    name = name.format(root=tmp_path)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, b"")
    for file in ("a.tar", "a.zip"):
        assert f"{name!r} leads out of the archive" in refusal(tmp_path / file)
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_links_and_devices(tmp_path, kind):
    member = tarfile.TarInfo("model.pdiparams")
    member.type, member.linkname = kind, str(tmp_path / "secret")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(member)
    assert "is a link or a device" in refusal(tmp_path / "a.tar")


@pytest.mark.parametrize(
    ("kind", "message"), [(tarfile.REGTYPE, "past the limit of 4 GiB"), (tarfile.XHDTYPE, "a header claims")]
)
def test_a_size_past_the_limit_is_refused_unread(tmp_path, kind, message):
    member = tarfile.TarInfo("model.pdiparams")
    member.type, member.size = kind, MAX_ARCHIVE_BYTES + 1
    (tmp_path / "a.tgz").write_bytes(gzip.compress(member.tobuf()))
    assert message in refusal(tmp_path / "a.tgz")


def test_too_many_members(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for index in range(MAX_ARCHIVE_MEMBERS + 1):
            archive.writestr(str(index), b"")
    assert f"limit of {MAX_ARCHIVE_MEMBERS:,} members" in refusal(tmp_path / "a.zip")


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_damage_never_changes_the_model(folder, kind):
    (folder / "infer_cfg.yml").unlink()
    archive = packed(folder, kind)
    whole, expected = archive.read_bytes(), export_paddle(archive)
    refused = 0
    for at in range(0, len(whole), 37):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]):
            archive.write_bytes(damaged)
            try:
                assert export_paddle(archive) == expected
            except ModelFileError:
                refused += 1
    assert refused > len(whole) // 37


def test_a_web_page_saved_as_an_archive(tmp_path):
    (tmp_path / "a.tar").write_bytes(b"<html>403 Forbidden</html>")
    assert f"Cannot unpack {tmp_path / 'a.tar'}" in refusal(tmp_path / "a.tar")
