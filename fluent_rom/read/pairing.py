"""Which case file goes with a data file."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from fluent_rom.flow.errors import InputError
from fluent_rom.read.kinds import NATIVE, open_case_file, stem
from fluent_rom.read.native import CaseFile, DataFile

AUTOSAVE_SUFFIX = re.compile(r"-(\d{4,}|\d+\.\d{4,}(e[-+]\d+)?)$")
CASES_KEPT = 4


def series_name(path: Path) -> str:
    """The stem without the step, iteration or time that an autosave adds."""
    return AUTOSAVE_SUFFIX.sub("", stem(path))


class Cases:
    """The case and mesh files at hand. Only the few that were used last stay open."""

    def __init__(self, paths: Sequence[Path], chosen: bool = False) -> None:
        self.paths, self.chosen = list(paths), chosen  # chosen: by the user
        self.open = lru_cache(CASES_KEPT)(open_case_file)
        self._beside = {(path.parent, stem(path).lower()): path for path in self._by_rank()[::-1]}

    def _by_rank(self) -> list[Path]:
        return sorted(self.paths, key=_is_mesh)

    def written_with(self, path: Path) -> Path | None:
        """The case file of the same stem, beside a data file."""
        found = self._beside.get((path.parent, stem(path).lower()))
        return None if found is None or _is_mesh(found) else found

    def candidates(self, path: Path, named: str = "") -> list[tuple[Path, bool]]:
        """The files that may go with `path`, best first, and whether its name points to each."""
        names = [stem(path), stem(Path(named)), series_name(path)]
        names = [name.lower() for name in names]

        def rank(case: Path) -> tuple[bool, bool, int, int, int]:
            own = stem(case).lower()
            match = names.index(own) if own in names else len(names)
            shared = len(set(case.parents) & set(path.parents))
            likeness = SequenceMatcher(None, own, names[0]).find_longest_match().size
            return _is_mesh(case), case.parent != path.parent, match, -shared, -likeness

        return [(case, stem(case).lower() in names) for case in sorted(self.paths, key=rank)]

    def pair(self, data: DataFile) -> tuple[CaseFile, bool]:
        """The case of `data`, and whether more than the layout of its zones speaks for it."""
        candidates = self.candidates(data.path, data.case_name)
        for path, named in candidates:
            try:
                case = self.open(path)
            except InputError:
                if named or len(candidates) == 1:
                    raise
                continue
            if data.fits(case):
                return case, named
        wanted = data.case_name or "its case file"
        if not candidates:
            raise InputError(
                f"{data.path} has no case file, and holds no mesh itself. Put {wanted} beside it, "
                "or give --case-file."
            )
        raise InputError(
            f"{data.path} does not match {candidates[0][0].name}: their cells or zones differ. "
            "Put the case that it was computed with beside it, or give --case-file."
        )


def _is_mesh(path: Path) -> bool:
    match = NATIVE.fullmatch(path.name)
    return match is not None and match["kind"].lower() == "msh"
