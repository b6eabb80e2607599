"""piper-tts, with its noise turned off so that its outputs can be compared."""

from piper import PiperVoice, SynthesisConfig


def load(model):
    voice, steady = PiperVoice.load(model), SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize("Good day.", steady)]
