import subprocess
import sys

from PIL import Image


def test_demo(cli):
    out = cli("demo").out
    assert all(label in out for label in ("balloon", "kite", "sailboat"))
    assert Image.open("ort-detops-demo.jpg").size == (900, 600)


def test_start_up_imports_nothing_heavy():
    code = "import sys, ort_detops.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"onnxruntime", "PIL", "pydantic", "ort_detops_exporters"} & set(modules.split())
