"""What every step of one run shares."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fragdec.experiments.cache import Cache, code_digest, file_digest, plain_digest
from fragdec.experiments.dataset import Dataset
from fragdec.experiments.recipe import Recipe
from fragdec.experiments.schema.tables import Fold
from fragdec.resources import BUNDLED
from fragdec.runtime.workers import Workers


@dataclass(frozen=True, eq=False)
class Run:
    """A recipe's data, cache and workers."""

    dataset: Dataset
    cache: Cache
    workers: Workers
    without: Fold = field(default_factory=Fold)  # What its training leaves out.
    only: Collection[str] = ()  # If it names any stages, the others' files are the bundled ones.

    @property
    def recipe(self) -> Recipe:
        return self.dataset.recipe

    @property
    def seed(self) -> int:
        return self.recipe.seed

    def cached(self, name: str, depends_on: Any, write: Callable[[Path], None]) -> Path:
        """The path of a cached file, which `write` makes if it is missing. `write` must be atomic."""
        path = self.cache.path(name, self.seed, self.without, depends_on)
        if not path.exists():
            write(path)
        return path

    def stage(
        self,
        name: str,
        code: Iterable[str],
        inputs: Iterable[Path],
        settings: Any,
        write: Callable[[Path], None],
        bundled: Path | None = None,
    ) -> Path:
        """As `cached`, for a trained file, which is too slow to make again after every change to fragdec.

        It depends only on its `settings`, on the files that are its `inputs`, and on the modules named in `code`.
        A stage that `only` leaves out gives its `bundled` file, which by default has the same name.
        """
        bundled = bundled or BUNDLED / name
        if self.only and Path(name).stem not in self.only and bundled.exists():
            return bundled
        made_by = code_digest(f"fragdec.{module}" for module in code)
        key = plain_digest(self.seed, self.without, made_by, list(map(file_digest, inputs)), settings)
        if not (path := self.cache.folder / f"{key}-{name}").exists():
            write(path)
        return path
