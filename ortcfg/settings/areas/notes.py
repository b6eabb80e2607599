"""What a profile says about itself. None of it reaches the runtime."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import TEXT, Integer

SETTINGS = (
    SettingSpec("description", TEXT, "Whom the profile is for and what it costs. Not inherited."),
    SettingSpec("tuned.model_sha256", TEXT, "The model that tune measured."),
    SettingSpec("tuned.runtime", TEXT, "The version of ONNX Runtime that tune measured."),
    SettingSpec("tuned.cpu", TEXT, "The processor that tune measured."),
    SettingSpec("tuned.shapes.*", Integer(), "The size of a dimension that tune measured."),
    SettingSpec("tuned.workload", TEXT, "The workload that tune measured."),
    SettingSpec("tuned.gain", TEXT, "The gain that tune confirmed."),
)
