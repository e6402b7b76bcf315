"""Finding the real values behind masked cases' look-alikes: kept on this machine, or in traces."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from casewright.core import Case, Suite, Trace
from casewright.errors import CasewrightError
from casewright.files.atomic import local_folder
from casewright.formats.traces import Unreadable, read_traces
from casewright.privacy.case_mapping import CaseMapping
from casewright.privacy.mapping_store import MaskedValue, load_mappings, without_ambiguous
from casewright.privacy.mask_key import project_key
from casewright.runtime.intercept.fingerprints import texts_of
from casewright.traces.sessions import ids_of

_NOT_SEARCHED = ("node_modules", "site-packages", "snapshots", "__pycache__")
_MOST_FOLDERS = 5000


def lookalikes_in(case: Case, value: object) -> list[str]:
    """Return those of the case's look-alikes that appear in a JSON value."""
    text = "\n".join(texts_of(value)) if case.lookalikes else ""
    return [lookalike for lookalike in case.lookalikes if lookalike in text]


def given_lookalikes(case: Case) -> list[str]:
    """Return the look-alikes that the agent is given even when its tools are live."""
    return lookalikes_in(case, case.replace(snapshot=None, now=None).stimulus())


def find_mappings(suite: Suite, cases: Sequence[Case]) -> dict[str, list[MaskedValue]]:
    """Return the mapping of each case, by its id. A case whose mapping is not here is left out."""
    found = load_mappings(cases)
    lacking = [case for case in cases if not _is_whole(case, found[case.id])]
    for case, traces in _sources_of(suite, lacking):
        # The same key draws the same look-alikes from the same values.
        mapping = CaseMapping(project_key(), suite.masking.to_data() if suite.masking else None)
        mapping.learn_traces(traces)
        drawn = (value for value in mapping.new_values() if value.lookalike in case.lookalikes)
        found[case.id] = without_ambiguous([*found[case.id], *drawn])
    return {case.id: found[case.id] for case in cases if _is_whole(case, found[case.id])}


def _is_whole(case: Case, values: list[MaskedValue]) -> bool:
    """Whether the values cover the case's own conversation.

    The rest came from other conversations, perhaps on another machine. No call may use those.
    """
    if not case.lookalikes:
        return True
    calls = case.snapshot.load().own_calls if case.snapshot else []
    needed = {*given_lookalikes(case), *lookalikes_in(case, calls)}
    return needed <= {value.lookalike for value in values}


def _sources_of(suite: Suite, cases: Sequence[Case]) -> Iterator[tuple[Case, list[Trace]]]:
    """Yield the cases whose trace file is in the project, each with its own traces."""
    origins = {case.id: case for case in suite.cases}
    wanted: dict[str, list[Case]] = {}
    names = set()
    for case in cases:
        source = origins.get(case.lineage, case).source
        if source and source.file:
            names.add(source.file)
            session = origins.get(case.lineage, case).metadata.get("session_id")
            for key in filter(None, {source.run_id, session, f"{source.file}:{source.row}"}):
                wanted.setdefault(str(key), []).append(case)
    traces: dict[str, list[Trace]] = {}
    for path in _files_named(names, suite.folder) if names else ():
        with suppress(CasewrightError):
            for read in read_traces([path]):
                if not isinstance(read, Unreadable):
                    own = ids_of(read.trace)[0] or f"{path.name}:{read.line}"
                    keys = filter(None, (own, read.trace.session_id))
                    for id in {case.id for key in keys for case in wanted.get(key, ())}:
                        traces.setdefault(id, []).append(read.trace)
    return ((case, traces[case.id]) for case in cases if case.id in traces)


def _files_named(names: set[str], folder: Path | None) -> list[Path]:
    """Search the suite's folder, the working directory and the local traces for these files."""
    found: dict[Path, None] = {}
    for root in dict.fromkeys(p.resolve() for p in (folder or Path(), Path(), local_folder())):
        for _, (parent, folders, files) in zip(range(_MOST_FOLDERS), os.walk(root), strict=False):
            folders[:] = sorted(f for f in folders if not (f[0] == "." or f in _NOT_SEARCHED))
            found |= dict.fromkeys(Path(parent, name) for name in sorted(names.intersection(files)))
    return list(found)
