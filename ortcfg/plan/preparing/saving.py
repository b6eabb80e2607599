"""Saving the optimized model that a profile asks for: draft, verify, rename."""

import os
import shutil
import stat
from pathlib import Path

from ortcfg.cache.building import UnusableCopy
from ortcfg.model.source import Model
from ortcfg.plan.facts import Refusal, Refused
from ortcfg.plan.plan import Plan
from ortcfg.plan.planner.decision import Decision, model_of, profile_keys
from ortcfg.plan.planner.guards.model import source_files
from ortcfg.plan.planner.lowering import described, lower
from ortcfg.plan.planner.portability import with_portable_level
from ortcfg.plan.preparing import block_layout
from ortcfg.plan.preparing.verifying import SAVING_KEYS, StartTrial, save_and_verify
from ortcfg.settings.areas.model_files import SAVED_MODEL, SAVED_WEIGHTS, SAVED_WEIGHTS_MIN_SIZE
from ortcfg.support import dependencies
from ortcfg.support.files import copy_permissions, draft_in, is_readable_by_all
from ortcfg.support.guest import raise_if_the_programs


def saves_a_model(decision: Decision) -> bool:
    return SAVED_MODEL in profile_keys(decision.settings) and model_of(decision.facts) is not None


def after_saving(decision: Decision, start_trial: StartTrial) -> Plan:
    """Save the model, and give the plan that opens the source without saving it again.

    Raises:
        Refused: No copy that works can be saved. Any earlier one stays as it was.
    """
    dependencies.expire()  # The next opening must save it too.
    opening, model = decision.varied(dict.fromkeys(SAVING_KEYS)), model_of(decision.facts)
    try:
        if model:
            _save(decision, model, start_trial)
    except (UnusableCopy, OSError) as error:
        raise_if_the_programs(error)
        remedy = "Check that the disk has room, or save it at a lower optimization level."
        if SAVED_WEIGHTS_MIN_SIZE in decision.settings:
            remedy = f"Raise or remove {SAVED_WEIGHTS_MIN_SIZE}: shapes must stay in the model."
        reason = f"the model was not saved: {error}"
        raise Refused(Refusal("key", reason, SAVED_MODEL, remedy=remedy)) from None
    return lower(opening)._replace(described=described(decision))


def _save(decision: Decision, model: Model, start_trial: StartTrial) -> None:
    settings = with_portable_level(decision.settings)
    target = Path(os.path.realpath(settings[SAVED_MODEL]))
    folder = draft_in(target.parent)
    folder.mkdir(0o700)
    draft, moves = folder / target.name, {}
    try:
        if name := settings.get(SAVED_WEIGHTS):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise UnusableCopy(f"{SAVED_WEIGHTS} must lie in the saved model's folder")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            moves[folder / name] = target.parent / name
        elif model.weight_file_names():
            # Such a copy may go on naming the source's weights, by their paths from its folder.
            draft = folder.with_name(f"{folder.name}-{target.name}")
            draft.touch(0o600)
        saving = decision._replace(settings=settings).varied({SAVED_MODEL: str(draft)})
        description, _ = save_and_verify(saving, model, start_trial)
        block_layout.stamp(draft, description.metadata, decision.facts.machine.block_layout)
        is_public = model.path and all(map(is_readable_by_all, source_files(model, settings)))
        for source, destination in (moves | {draft: target}).items():
            if source.exists():  # A model without large weights gets no file for them.
                _move(source, destination, bool(is_public))
    finally:
        draft.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


def _move(draft: Path, target: Path, is_public: bool) -> None:
    """No copy is more readable than its source, or than the file that it replaces."""
    if target.exists():
        copy_permissions(target.stat(), draft)
    if not is_public:
        draft.chmod(stat.S_IMODE(draft.stat().st_mode) & 0o700)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)
