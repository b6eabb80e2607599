"""Other people's code, on our sessions and options."""

import json
import shutil
import sysconfig

import numpy as np
import onnxruntime
import pytest

import ortcfg
from benchmarks.models import minilm, piper, tokens
from ortcfg.formats.exchange import export, import_file
from ortcfg.settings.providers import KNOWN_PROVIDERS
from tests import models, samples
from tests.models import FLOAT, node, tensor
from tests.processes import ROOT, run

# PyTorch and optimum have an environment of their own. It takes ortcfg and the runtime from ours.
WITH_OPTIMUM = """
import site, sys
site.addsitedir(sys.argv[1])

import numpy as np, ortcfg, torch
from optimum.onnxruntime import ORTModelForFeatureExtraction

options = ortcfg.onnxruntime_options(["default", "low_cpu"])
model = ORTModelForFeatureExtraction.from_pretrained(".", session_options=options)
found = model(**{name: torch.from_numpy(array) for name, array in np.load("tokens.npz").items()})
np.save("found.npy", found.last_hidden_state.numpy())
used = model.session.get_session_options()
stops = used.get_session_config_entry("session.force_spinning_stop")
print(f"threads: {used.intra_op_num_threads}, stops spinning: {stops}")
"""


@pytest.mark.parametrize("profile", ["default", "low_memory", "fast_start"])
def test_minilm_equals_the_official_api(profile):
    [expected] = onnxruntime.InferenceSession(minilm()).run(None, tokens(3, 20))
    for _cold_then_warm in range(2):
        [found] = ortcfg.Session(minilm(), profile).run(None, tokens(3, 20))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("profile", ["default", "fast_start"])
def test_piper_speaks(profile):
    from piper import PiperVoice, SynthesisConfig

    def speak():
        steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
        chunks = voice.synthesize("The quick brown fox jumps.", steady)
        return np.concatenate([chunk.audio_float_array for chunk in chunks])

    voice = PiperVoice.load(piper())
    expected = speak()
    voice.session = ortcfg.Session(piper(), profile)
    assert len(expected) > voice.config.sample_rate and expected.std() > 0.01
    np.testing.assert_allclose(speak(), expected, atol=1e-3)


def test_optimum(tmp_path):
    from huggingface_hub import hf_hub_download

    shutil.copy(minilm(), tmp_path / "model.onnx")
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "config.json"), tmp_path)
    np.savez("tokens.npz", **tokens())
    interpreter = ROOT / "build/conda/pytorch/bin/python"
    done = run(interpreter, "-c", WITH_OPTIMUM, sysconfig.get_path("platlib"), timeout=600)
    assert done.returncode == 0, done.stderr
    [expected] = ortcfg.Session(minilm(), "low_cpu").run(None, tokens())
    np.testing.assert_allclose(np.load("found.npy"), expected, atol=1e-5)
    assert done.stdout.splitlines()[-1] == "threads: 1, stops spinning: 1"


def test_rembg(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # or importing it compiles for a minute
    from PIL import Image
    from rembg.sessions.u2net_custom import U2netCustomSession

    monkeypatch.setenv("U2NET_HOME", str(tmp_path))
    ports = [[tensor(name, FLOAT, [1, 3, 320, 320])] for name in "xy"]
    path = models.save(models.model([node("Sigmoid", ["x"], ["y"])], *ports), tmp_path / "m.onnx")
    options = ortcfg.onnxruntime_options("low_cpu")
    session = U2netCustomSession("u2net_custom", options, model_path=str(path))
    [mask] = session.predict(Image.linear_gradient("L").convert("RGB"))
    assert mask.getpixel((0, 0)) < mask.getpixel((0, 255))
    assert session.inner_session.get_session_options().intra_op_num_threads == 1


def test_genais_own_parser_takes_what_we_export(tmp_path):
    import onnxruntime_genai

    def parse(document):
        document["model"] |= {"type": "llama", "context_length": 8}
        (tmp_path / "genai_config.json").write_text(json.dumps(document))
        return onnxruntime_genai.Config(str(tmp_path))

    everything = {key: samples.values(key)[0] for key in samples.KEYS}
    everything |= {
        "providers": [{"cuda": {"device_id": 0}}],
        "session.layer_assignment_settings": None,
    }
    everything |= {"session.set_denormal_as_zero": False}
    text = export(ortcfg.Profile(everything)._settings, "genai", allow_loss=True).text
    parse(json.loads(text))
    for wrong in ({"intra_op_num_threads": "2"}, {"enable_mem_pattern": "1"}, {"session.x": 1}):
        with pytest.raises(RuntimeError):
            parse({"model": {"decoder": {"session_options": wrong}}})
        with pytest.raises(ortcfg.ProfileError):
            import_file("genai_config.json")


@pytest.mark.parametrize("provider", KNOWN_PROVIDERS)
def test_genai_knows_each_provider_that_we_export(provider, tmp_path):
    import onnxruntime_genai

    def failure_to_load(document):
        document["model"] |= {"type": "llama", "context_length": 8}
        document["model"]["decoder"]["filename"] = "absent.onnx"
        (tmp_path / "genai_config.json").write_text(json.dumps(document))
        with pytest.raises(RuntimeError) as raised:
            onnxruntime_genai.Model(str(tmp_path))
        return str(raised.value)

    settings = ortcfg.Profile({"providers": [provider]})._settings
    text, lost, _ = export(settings, "genai", allow_loss=True)
    document = json.loads(text)
    if lost:
        options = [{KNOWN_PROVIDERS[provider].long_name: {}}]
        document["model"]["decoder"]["session_options"]["provider_options"] = options
    assert ("Unknown provider name" in failure_to_load(document)) == bool(lost)
