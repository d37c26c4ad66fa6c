"""Draw the pictures of docs/tutorial.md again, by running its code."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"

blocks = re.findall(r"^```(\w+)\n(.*?)^```$", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.M | re.S)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "steps.py").write_text(blocks[0][1], encoding="utf-8")
    for language, code in blocks[1:]:
        subprocess.run(["bash" if language == "sh" else sys.executable, "-c", code], cwd=folder, check=True)
    for picture in Path(folder).glob("*.png"):
        Image.open(picture).convert("RGB").quantize().save(DOCS / "tutorial" / picture.name, optimize=True)
