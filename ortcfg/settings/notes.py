"""What a profile says about itself. None of it reaches the runtime."""

from ortcfg.settings.declaration import Setting
from ortcfg.settings.kinds import TEXT, Integer

SETTINGS = (
    Setting("description", TEXT, "Whom the profile is for and what it costs. Not inherited."),
    Setting("tuned.model_sha256", TEXT, "The model that tune measured."),
    Setting("tuned.runtime", TEXT, "The version of ONNX Runtime that tune measured."),
    Setting("tuned.cpu", TEXT, "The processor that tune measured."),
    Setting("tuned.shapes.*", Integer(), "The size of a dimension that tune measured."),
    Setting("tuned.workload", TEXT, "The workload that tune measured."),
    Setting("tuned.gain", TEXT, "The gain that tune confirmed."),
)
