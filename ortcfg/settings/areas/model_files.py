"""How models are read, and how optimized or compiled ones are written."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, TEXT, Choice, Integer, Size

SAVED_MODEL = "session.optimized_model_filepath"
SAVED_WEIGHTS = "session.optimized_model_external_initializers_file_name"
SAVED_WEIGHTS_MIN_SIZE = "session.optimized_model_external_initializers_min_size_in_bytes"
SAVE_PREPACKED = "session.save_external_prepacked_constant_initializers"
WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"

_FORMATS = Choice("ONNX", "ORT")

_LOADING = (
    SettingSpec("session.load_model_format", _FORMATS, "Parses the model as this format."),
    SettingSpec(
        WEIGHTS_FOLDER,
        PATH,
        "The folder of the external weights, for a model given as bytes.",
        since=21,
        numerics="yes",
    ),
    SettingSpec(
        "session.use_ort_model_bytes_directly",
        FLAG,
        "Reads a .ort model given as bytes in place. The session keeps the bytes alive.",
    ),
    SettingSpec(
        "session.use_memory_mapped_ort_model",
        FLAG,
        "Maps a .ort file into memory, where it would read it.",
        since=26,
    ),
    SettingSpec(
        "session.use_ort_model_bytes_for_initializers",
        FLAG,
        "Weights point into the .ort model's bytes, read in place or mapped.",
    ),
    SettingSpec(
        "session.use_external_initializer_file_buffers_directly",
        FLAG,
        "Borrows weight buffers that the caller has supplied, where it would copy them.",
        since=31,
    ),
    SettingSpec(
        "session.external_data_loader.threads",
        Integer(0, 64),
        "Readers that stream external weights to a CUDA device. 0 turns the loader off.",
        since=32,
    ),
    SettingSpec(
        "session.external_data_loader.pinned_memory_bytes",
        Size(2**20, 2**30, step=8192),
        "Pinned staging memory of the CUDA weight loader.",
        since=32,
    ),
    SettingSpec(
        "session.external_data_loader.chunk_bytes",
        Size(4096, 2**26, step=4096),
        "The size of each copy by the CUDA weight loader.",
        since=32,
    ),
    SettingSpec(
        "session.external_data_loader.min_size_bytes",
        Size(0, 2**32),
        "A model with less external data does without the CUDA weight loader.",
        since=32,
    ),
)

_SAVING = (
    SettingSpec(
        SAVED_MODEL,
        PATH,
        "Saves the optimized graph here at load. For quick starts, prefer cache.enabled.",
        setter="SetOptimizedModelFilePath",
        writes=True,
    ),
    SettingSpec("session.save_model_format", _FORMATS, "Saves the optimized model in this format."),
    SettingSpec(
        SAVED_WEIGHTS,
        PATH,
        "A file beside the saved model for its weights. Needed above 2 GB.",
        beside_model=True,
        writes=True,
    ),
    SettingSpec(
        SAVED_WEIGHTS_MIN_SIZE,
        Size(),
        "Smaller weights stay inside the saved model.",
    ),
    SettingSpec(
        SAVE_PREPACKED,
        FLAG,
        "Also saves the weights as repacked for this CPU, so that a later load can map them.",
        since=21,
    ),
)

_COMPILED = (
    SettingSpec(
        "ep.context_enable", FLAG, "Saves the model as its provider compiled it.", leaves_files=True
    ),
    SettingSpec("ep.context_file_path", PATH, "Where the compiled model is saved.", writes=True),
    SettingSpec("ep.context_embed_mode", FLAG, "Stores the compiled code inside the saved model."),
    SettingSpec("ep.context_node_name_prefix", TEXT, "Keeps the names of compiled nodes unique."),
    SettingSpec(
        "ep.context_model_external_initializers_file_name",
        PATH,
        "A file beside the compiled model for the weights that it still has.",
        beside_model=True,
        since=21,
        writes=True,
    ),
    SettingSpec(
        "ep.context_source_model_path",
        PATH,
        "The original model, which supplies the weights of a compiled one that has none.",
        since=32,
        numerics="yes",
    ),
    SettingSpec(
        "ep.enable_weightless",
        FLAG,
        "Compiles without weights. Deprecated for ep.enable_weightless_mode.",
        since=29,
    ),
    SettingSpec(
        "ep.enable_weightless_mode",
        Integer(0, 2),
        "The weights left out of a compiled model: 0 none, 1 the external ones, 2 all.",
        since=32,
    ),
    SettingSpec(
        "ep.enable_weightless_ep_context_nodes",
        FLAG,
        "Compiled nodes take their weights as inputs.",
        since=26,
    ),
    SettingSpec("ep.share_ep_contexts", FLAG, "Shares compiled resources with other sessions."),
    SettingSpec(
        "ep.stop_share_ep_contexts",
        FLAG,
        "Marks the last session of a group that shares compiled resources.",
        since=24,
    ),
    SettingSpec(
        "session.disable_model_compile",
        FLAG,
        "Fails the load when a provider would have to compile the model.",
        since=22,
    ),
    SettingSpec(
        "session.fail_on_suboptimal_compiled_model",
        FLAG,
        "Refuses a compiled model that works but should be compiled again.",
        since=23,
    ),
)

SETTINGS = (*_LOADING, *_SAVING, *_COMPILED)
