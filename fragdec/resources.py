"""Where the files that ship with fragdec are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds these folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent

BUNDLED = _PACKAGE / "bundled"
BUNDLED_MODELS = ("digits", "english")
DEMO = BUNDLED / "demo"
DATA_MANIFESTS = _ROOT / "data_manifests"
RECIPES = _ROOT / "recipes"
