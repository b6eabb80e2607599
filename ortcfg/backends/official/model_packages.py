"""Sessions that a program opens from a model package, which bypass the official constructor."""

import os
import time
import weakref
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NoReturn

from ortcfg.backends.applying import model_facts, open_session
from ortcfg.backends.official import environment, history, private
from ortcfg.backends.official.back_end import gather_facts
from ortcfg.backends.official.opening import conclude, must_raise, without_profile
from ortcfg.backends.official.options import session_options
from ortcfg.backends.official.private import OpenArguments
from ortcfg.backends.official.program_options import Snapshot
from ortcfg.errors import StateError
from ortcfg.plan.facts import PACKAGE_API, Facts
from ortcfg.plan.plan import Plan
from ortcfg.profiles.chosen import ChosenProfile, imposed
from ortcfg.support.callers import callers_among
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.guest import own_imports, raise_if_the_programs
from ortcfg.support.identity import IdentityTable

# For a package's context, its folder. For a selected component, that and the component's name.
_places: IdentityTable[tuple[str, ...]] = IdentityTable()


def wrappers() -> list[tuple[Any, str, Callable[..., Any]]]:
    """Each class, the name of its method, and what takes that method's place."""
    native = private.native_module()
    if not hasattr(native, "ModelPackageComponentContext"):
        return []
    package, component = native.ModelPackageContext, native.ModelPackageComponentContext
    construct, select, create = package.__init__, package.select_component, component.create_session

    @wraps(construct)
    def noting_folder(context: Any, package_root: str) -> None:
        construct(context, package_root)
        _places.put(context, (os.path.abspath(package_root),))

    @wraps(select)
    def noting_component(context: Any, component_name: str, options: Any) -> Any:
        selected = select(context, component_name, options)
        if place := _places.get(context):
            _places.put(selected, (*place, component_name))
        return selected

    @wraps(create)
    def create_session(context: Any, sess_options: Any = None) -> Any:
        if profile := imposed():
            return _open_with_profile(context, create, sess_options, profile)
        return create(context, sess_options)

    return [
        (package, "__init__", noting_folder),
        (package, "select_component", noting_component),
        (component, "create_session", create_session),
    ]


class _PackageBackEnd:
    def __init__(self, context: Any, create: Any, theirs: Any, profile: ChosenProfile) -> None:
        self._context, self._create, self._theirs = context, create, theirs
        variant = _variant_of(context)
        self._program = Snapshot.of(_options_of(variant) if theirs is None else theirs)
        model = os.path.join(context.get_selected_variant_folder_path(), variant["model_file"])
        self._about_the_session = model_facts(model) | {
            "callers": callers_among(profile.openers),
            "program": self._program.as_facts(OpenArguments(None, None)),
        }

    def gather_facts(self) -> Facts:
        return gather_facts(PACKAGE_API, **self._about_the_session)

    def open(self, plan: Plan, facts: Facts) -> Any:
        environment.apply_to_environment(plan)
        options = session_options(plan.steps, self._program)
        if self._theirs is not None:
            history.stand_in(options, self._theirs)
        session = self._create(self._context, options)
        private.show_options(session, options)  # They own its custom operators, so they must live.
        if plan.async_threads is not None:
            _give_workers(session, plan.async_threads)
        return session

    def metadata_of(self, session: Any) -> Mapping[str, str]:
        return dict(private.native_of(session).model_meta.custom_metadata_map)

    def start_trial(self, plan: Plan, facts: Facts) -> NoReturn:
        raise StateError("a package's model is neither cached nor saved")


def _open_with_profile(context: Any, create: Any, theirs: Any, profile: ChosenProfile) -> Any:
    started = time.perf_counter()
    try:
        with holding_off_forks():
            session, plan = open_session(profile, _PackageBackEnd(context, create, theirs, profile))
        described, reason = plan.described, ""
    except Exception as error:
        raise_if_the_programs(error)
        if must_raise(error, profile):
            raise
        session, reason = None, str(error).rstrip(".") or repr(error)
    if session is None:
        session = create(context, theirs)
        described = without_profile(context.get_selected_variant_folder_path(), profile, reason)
    conclude(session, described, profile, started)
    return session


def _variant_of(context: Any) -> dict[str, Any]:
    """What the package says about how the runtime is to open the selected variant."""
    with own_imports():
        import json

    place = _places.get(context)
    if place is None:
        raise StateError("its package was opened where no patch saw it. Open it inside the patch")
    package = private.native_module().ModelPackage.open(place[0])
    text = package.get_variant_json(place[1], context.get_selected_variant_name())
    variant = json.loads(text)["executor_info"]["ort"]
    if isinstance(variant, str):  # It names a file.
        with open(os.path.join(context.get_selected_variant_folder_path(), variant), "rb") as file:
            variant = json.load(file)
    return dict(variant)


def _options_of(variant: dict[str, Any]) -> Any:
    """Options that are given replace the package's own, so ours must begin with those."""
    if variant.get("provider_options"):
        raise StateError("its package has provider options, which any other options would replace")
    options = private.native_module().SessionOptions()
    for key, text in variant.get("session_options", {}).items():
        name = key.removeprefix("session.")
        if key.endswith(("_path", "_file", "_file_name")):
            continue  # The runtime resolves these against the package, and adds them itself.
        if not hasattr(options, name):
            options.add_session_config_entry(key, text)
        elif name.endswith("_num_threads"):
            setattr(options, name, int(text))
        else:
            raise StateError(f"its package sets {key}, which any other options would replace")
    return options


def _give_workers(session: Any, threads: int) -> None:
    """The package makes the native session, whose class cannot be changed."""
    with own_imports():
        from ortcfg.backends.official.async_runs import run_async

    reference = weakref.ref(session)

    def run(
        output_names: Any, input_feed: Any, callback: Any, user_data: Any, run_options: Any = None
    ) -> None:
        owner: Any = reference()
        native = private.native_of(owner)
        owner._validate_input(list(input_feed))
        names = output_names or [output.name for output in native.outputs_meta]
        run_async(
            type(native), native, threads, names, input_feed, callback, user_data, run_options
        )

    session.run_async = run
