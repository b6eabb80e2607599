"""Each assumption of `private.py`, on the official API as it is, with no patch."""

import inspect
import weakref

import numpy as np
import onnxruntime
import pytest

import ortcfg
from ortcfg.backends.official import private
from ortcfg.backends.official.private import OpenArguments
from ortcfg.model.description import NodeArg
from tests import models
from tests.models import X, dense_result

CPU = "CPUExecutionProvider"


class Watched(onnxruntime.InferenceSession):
    """It notes every open, and fails the first one if told to."""

    def __init__(self, *arguments, fails=False, **keywords):
        self.opens, self.fails = [], fails
        super().__init__(*arguments, **keywords)

    def _create_inference_session(self, *arguments):
        given = OpenArguments(*arguments)
        self.opens.append((private.is_new(self, given), private.is_fallback(self, given), given))
        super()._create_inference_session(*arguments)
        if self.fails and len(self.opens) == 1:
            raise RuntimeError("a provider failed")


def test_every_open_goes_through_one_method(dense):
    assert private.session_class() is onnxruntime.InferenceSession
    assert private.open_method(onnxruntime.InferenceSession).__name__ == private.OPEN_METHOD
    session = Watched(dense, None, [CPU], disabled_optimizers=["A"], fails=True)
    session.set_providers([CPU], [{}])
    assert session.opens == [
        (True, False, ([CPU], None, ["A"])),
        (False, True, ([CPU], None, None)),
        (False, False, ([CPU], [{}], None)),
    ]


def test_a_method_with_other_arguments_is_left_alone():
    changed = type("Changed", (), {private.OPEN_METHOD: lambda self, providers, new: None})
    with pytest.raises(TypeError, match="other arguments"):
        private.open_method(changed)


def test_it_opens_from_three_attributes(dense, tmp_path):
    given, other = onnxruntime.SessionOptions(), onnxruntime.SessionOptions()
    other.logid = "other"
    session = onnxruntime.InferenceSession(dense.read_bytes(), given)
    method = private.open_method(onnxruntime.InferenceSession)
    second = str(models.save(models.dense(1), tmp_path / "second.onnx"))
    private.open_with(session, method, OpenArguments(None, None), other, second)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], dense_result(seed=1), atol=1e-4)
    assert session.get_session_options().logid == "other"
    assert (
        private.given_model(session) == dense.read_bytes()
        and private.given_options(session) is given
    )
    assert weakref.ref(private.native_of(session))()


def test_the_getters_read_attributes(dense):
    session, options = onnxruntime.InferenceSession(dense), object()
    other = private.describe_native(
        private.new_native(
            models.classifier().SerializeToString(),
            onnxruntime.SessionOptions(),
            OpenArguments(None, None),
        )
    )._replace(overridable_initializers=[NodeArg("other", "tensor(float)", [1])])
    private.show_options(session, options)
    private.show_description(session, other)
    getters = "get_inputs", "get_outputs", "get_overridable_initializers", "get_modelmeta"
    assert tuple(getattr(session, getter)() for getter in getters) == other
    assert session.get_session_options() is options


def test_both_back_ends_describe_a_model_alike(dense):
    native = private.native_of(onnxruntime.InferenceSession(dense))
    assert private.describe_native(native) == ortcfg.Session(dense)._native.description


def test_a_copy_of_options_is_whole_and_independent(dense):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("a", "1")
    options.add_free_dimension_override_by_name("batch", 2)
    copy = private.copy_of_options(options)
    copy.logid = "copy"
    assert (options.logid, copy.get_session_config_entry("a")) == ("", "1")
    assert onnxruntime.InferenceSession(dense, copy).get_inputs()[0].shape == [2, 64]


def test_the_run_methods_and_the_place_of_their_options():
    native = private.native_module().InferenceSession
    assert {name for name in vars(native) if name.startswith("run")} == set(private.RUN_METHODS)
    for name, position in private.RUN_METHODS.items():
        signature = inspect.getdoc(getattr(native, name)).splitlines()[0]
        parameters = signature.partition(") ->")[0].split(", arg")[1:]
        # The newest run_async takes its options as any object. They are last there too.
        assert "RunOptions" in parameters[position] or name == "run_async", name
        assert not any(
            "RunOptions" in other for other in parameters if other != parameters[position]
        )
