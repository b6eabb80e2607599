"""Config entries that the runtime or a provider reads, and that the catalogue does not declare.

They are internal, or their meaning is not documented, so a profile has them under `unchecked`.
"""

import re

from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route
from ortcfg.support.spelling import did_you_mean

_OF_THE_RUNTIME = """
mlas.nchwc_depthwise_sliding
session.compile_only
session.function_expansion_byte_limit
session.function_expansion_node_limit
session.moe.offload.derived_cache_dir
session.moe.offload.skip_zero_cold_doorbell
session.moe.offload.source_root
session.moe.offload.tail_substitution_min_rank
session.moe.offload.tail_substitution_threshold
session.paged_attention.skip_input_sanitizer
test.ep_to_select
"""
# A few keys of providers do not start with `ep.`.
_OF_PROVIDERS = "deviceType enableGraphCapture model_root nv_profile_index user_compute_stream"
_OTHER_ENTRIES = [*_OF_THE_RUNTIME.split(), *_OF_PROVIDERS.split()]

_DECLARED = [key for key, spec in CATALOGUE.settings.items() if spec.route is Route.ENTRY]
_PROVIDERS_OWN = re.compile(r"ep\.[^.]+\..+")


def is_other_entry(name: str) -> bool:
    """Whether something reads an entry of this name, which the catalogue lacks."""
    if name in _OTHER_ENTRIES:
        return True
    if not _PROVIDERS_OWN.fullmatch(name):
        return False
    # Any provider may read any key under `ep.NAME.`, so only a near miss there is a mistake.
    return not did_you_mean(name, _DECLARED, cutoff=0.9)


def nearest_entry(name: str) -> str:
    """A question that offers the session entry that was probably meant, or nothing."""
    return did_you_mean(name, [*_DECLARED, *_OTHER_ENTRIES], cutoff=0.8)
