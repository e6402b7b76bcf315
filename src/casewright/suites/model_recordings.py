"""Keeping a suite's recordings of model calls masked, and in step with its cases."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from casewright.core import Case, Suite
from casewright.errors import Advice, CasewrightError, some
from casewright.files.atomic import local_subfolder, os_errors
from casewright.files.text import read_text
from casewright.storage.model_recordings import (
    FOLDER_NAME,
    ModelRecording,
    RecordingFolder,
    read_recording,
)

if TYPE_CHECKING:
    from casewright.privacy import Finding
    from casewright.privacy.mapping_store import MaskedValue
    from casewright.privacy.policy import MaskingPolicy

NEEDS_KEY = (
    "in which a change can be seen only with the masking key that made the recording; set "
    "CASEWRIGHT_MASK_KEY to that, or if the value is no real person's, list it under "
    "`masking.allow` and record again"
)


def masked_recording(
    recording: ModelRecording,
    suite: Suite,
    played: Case,
    case: Case,
    policy: MaskingPolicy,
    mapping: Sequence[MaskedValue] | None = None,
) -> tuple[ModelRecording, list[str]]:
    """Mask a recording of `played`, which is now `case`. Raises `Unmaskable`.

    Also return the real values that the model made up, and that replay will not give the agent.
    `mapping` has the real values behind the case's look-alikes, if the caller has read them.
    """
    from casewright.privacy.mapping_store import load_mappings
    from casewright.privacy.model_steps.masking import StepMasker

    gained = []
    if new := set(case.lookalikes) - set(played.lookalikes):
        mapping = load_mappings([case])[case.id] if mapping is None else mapping
        gained = [value for value in mapping if value.lookalike in new]
    kept = [*case.lookalikes, *suite.lookalikes, *recording.lookalikes]
    in_data = partial(_is_in_data, suite, case)
    masker = StepMasker(policy, _text_of(suite, case), kept, gained, recording.slots, in_data)
    steps, own_steps = masker.mask(recording.steps, recording.own_steps)
    keys = {masker.key_id or recording.key_id, recording.key_id or masker.key_id}
    masked = replace(
        recording,
        case=case.id,
        input_hash=suite.input_hash(case),
        key_id=keys.pop() if len(keys) == 1 else None,
        lookalikes=sorted({*recording.lookalikes, *masker.lookalikes}),
        slots=masker.slots,
        steps=steps,
        own_steps=own_steps,
    )
    return masked, masker.made_up


def _is_in_data(suite: Suite, case: Case, value: str) -> bool:
    """Whether a file of the case's `data` holds the value, as all who can run the case may read."""
    for source in suite.data_of(case).values():
        path = (suite.folder or Path()) / source.path
        for file in path.rglob("*") if path.is_dir() else [path]:
            with suppress(OSError):
                if value.encode(errors="replace") in file.read_bytes():
                    return True
    return False


def why_unverifiable(recording: ModelRecording) -> str | None:
    """Say why this machine could not tell a changed request from the recorded one, if so."""
    from casewright.runtime.model_replay.slots import needs_key

    if not (kinds := needs_key(recording.slots)) or _key_of(recording):
        return None
    return f"its prompts hold a short personal value ({', '.join(kinds)}), {NEEDS_KEY}"


def _key_of(recording: ModelRecording) -> str | None:
    """Return the key that named the recording's slots, if this machine has it."""
    from casewright.privacy.model_steps.masking import slot_key
    from casewright.runtime.model_replay.slots import short_hash

    return key if recording.key_id and short_hash(key := slot_key()) == recording.key_id else None


def playback_plan(recording: ModelRecording, suite: Suite, case: Case) -> dict[str, Any]:
    """Return what a `Playback` needs beside its steps."""
    plan: dict[str, Any] = {"recorded_at": recording.recorded_at, "slots": recording.slots}
    if recording.key_id:
        from casewright.privacy.model_steps.masking import values_in_case

        if key := _key_of(recording):
            plan["key"] = key
        if any(slot.get("in_case") for slot in recording.slots.values()):
            plan["values"] = values_in_case(recording.slots, _text_of(suite, case))
    return plan


def _text_of(suite: Suite, case: Case) -> str:
    from casewright.privacy.model_steps.masking import case_text

    return case_text(case, [suite.expect, [stub.to_data() for stub in suite.stubs]])


def scan_recordings(suite: Suite, *, names: bool = False) -> list[Finding]:
    """Find the personal data in a suite's recordings, those that no case uses included."""
    folder = RecordingFolder.of(suite)
    if not (files := folder.files()):
        return []
    from casewright.privacy import Finding
    from casewright.privacy.masker import Detector
    from casewright.privacy.model_steps.masking import scan_steps
    from casewright.suites.masking_policy import policy_for

    cases = {folder.file(case.id): case for case in suite.cases}
    detector, findings = Detector(suite.masking, names=names), list[Finding]()
    for file in files:
        case = cases.get(file)
        id = case.id if case else file.stem
        try:
            recording = read_recording(file, verify=False)
        except CasewrightError:  # As text, so that a damaged one is scanned too.
            found = policy_for(suite=suite).masker().scan_value(read_text(file))
            findings += (Finding(id, (FOLDER_NAME,), finding.kind) for finding in found)
            continue
        if not (case and case.allow_pii):
            known = (case.lookalikes if case else _lookalikes_of(suite)), recording.lookalikes
            kept = [*known[0], *known[1], *suite.lookalikes, *recording.slots]
            findings += scan_steps(detector, id, [*recording.steps, *recording.own_steps], kept)
    return findings


def _lookalikes_of(suite: Suite) -> list[str]:
    return [lookalike for case in suite.cases for lookalike in case.lookalikes]


def mask_recordings(
    before: Suite, after: Suite, path: Path, policy: MaskingPolicy
) -> Iterator[str]:
    """Mask the recordings of a suite that has just been masked into `path`. Yield any warnings."""
    from casewright.privacy.model_steps.masking import Unmaskable

    folder, outdated, lost = RecordingFolder.of(after, path.parent), [], []
    for old, new in zip(before.cases, after.cases, strict=True) if folder.path.is_dir() else ():
        if new.allow_pii or not (file := folder.file(new.id)).exists():
            continue
        try:
            recording = read_recording(file)
            masked = masked_recording(recording, after, old, new, policy)[0]
        except (CasewrightError, Unmaskable):
            _set_aside(file)
            lost.append(new.id)
            continue
        if masked != recording:
            folder.put(masked)
        if not new.lookalikes and before.input_hash(old) != after.input_hash(new):
            outdated.append(new.id)
    again = Advice("record them again with `run {}`", model_calls="record")
    if lost:
        yield f"the model calls of {some(lost)} could not be masked, and were set aside; {again}"
    if outdated:
        yield f"the model calls of {some(outdated)} were for the unmasked input; {again}"
    tidy(after, folder)


def tidy(suite: Suite, folder: RecordingFolder) -> None:
    """Give each case that has a new id its recording, and set aside those that no case has."""
    if not (unused := set(folder.files()) - {folder.file(case.id) for case in suite.cases}):
        return
    for case in suite.cases:
        if not folder.file(case.id).exists():
            with suppress(CasewrightError):  # Its data may be missing, and then it has no hash.
                if (found := folder.find(case.id, suite.input_hash(case))) in unused and found:
                    folder.copy_in(found, case.id)
    for file in unused:
        _set_aside(file)


def follow_edit(before: Suite, after: Suite, copy: Path | None) -> None:
    """Move, copy or set aside recordings, after an edit that may have been saved as a `copy`."""
    old = RecordingFolder.of(before)
    is_elsewhere = copy and not after.approval
    new = RecordingFolder.of(after, copy.parent if copy and is_elsewhere else before.folder)
    if not old.path.parent.is_dir() or (before.approval and not is_elsewhere):
        return
    was, now = ({case.id: case for case in suite.cases} for suite in (before, after))
    trash = RecordingFolder(_trash_of(old.path)) if now.keys() - was.keys() else None
    # A case that stands where a removed one stood, in a suite as long as before, is that one.
    pairs = zip(was, now, strict=False) if len(was) == len(now) else ()
    renamed = {id: former for former, id in pairs if former not in now and id not in was}
    for id in now if new.path != old.path else now.keys() - was.keys():
        sources = [old.file(renamed.get(id, id))]
        sources += [trash.file(id)] if trash and id not in was else []
        if (source := next(filter(Path.exists, sources), None)) and not new.file(id).exists():
            new.copy_in(source, id)
    if copy is None:
        if new.path == old.path and was.keys() - now.keys() and now.keys() - was.keys():
            return tidy(after, new)
        for id in was if new.path != old.path else was.keys() - now.keys():
            _set_aside(old.file(id))


def copy_recordings(source: Suite, target: Suite, names: Mapping[str, str]) -> None:
    """Copy the recordings of cases that are moving. `names` has the new id of each."""
    old, new = RecordingFolder.of(source), RecordingFolder.of(target)
    for id, name in names.items():
        if old.file(id).exists():
            new.copy_in(old.file(id), name)


def _trash_of(folder: Path) -> Path:
    return local_subfolder("trash") / FOLDER_NAME / folder.name


def _set_aside(file: Path) -> None:
    """Move a recording to the private trash, from which it returns if its case does."""
    if file.exists():
        with os_errors("remove this unused recording", file):
            (place := _trash_of(file.parent)).mkdir(parents=True, exist_ok=True)
            shutil.move(file, place / file.name)
        with suppress(OSError):  # Unless it is empty now.
            file.parent.rmdir()
