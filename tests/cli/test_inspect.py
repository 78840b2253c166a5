from pathlib import Path


def test_describes_a_model_without_its_weights(cli):
    Path("paddle/model.pdiparams").unlink()
    lines = [" ".join(line.split()) for line in cli("inspect paddle").out.splitlines()]
    assert any(line.startswith("Saved by:") and "2.6" in line for line in lines)
    assert {
        "Labels (3): balloon, kite, sailboat",
        "resize size=128,192",
        "feed image float32 ? x 3 x 128 x 192",
        "prior_box 1",
    } <= set(lines)


def test_names_every_unsupported_op_even_with_a_broken_config(cli):
    graph = Path("paddle/model.pdmodel")
    graph.write_bytes(graph.read_bytes().replace(b"prior_box", b"other_box").replace(b"sigmoid", b"mystery"))
    Path("paddle/infer_cfg.yml").write_text("[")
    result = cli("inspect paddle", status=1)
    assert "not valid UTF-8 YAML" in result.out
    assert result.err.split()[-2:] == ["mystery", "other_box"]


def test_fails_with_export_on_a_broken_config(cli):
    Path("paddle/infer_cfg.yml").write_text("[")
    assert "not valid UTF-8 YAML" in cli("export paddle -o out.onnx", status=1).err
    assert "--no-config" in cli("inspect paddle", status=1).err
