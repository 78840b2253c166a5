"""Rewrites every file that derives from the op declarations: `python -m tools.generate`."""

from tools.generate.files import ROOT, generated_files

for name, text in generated_files().items():
    path = ROOT / name
    if not path.is_file() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print("wrote", name)
