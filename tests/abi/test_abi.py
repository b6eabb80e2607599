"""The proof against real headers must be able to fail. `make abi` installs the headers."""

import pytest

from native.abi import find_header, header_keys, mismatches
from ortcfg.backends.capi.table import FUNCTIONS
from tests.processes import ROOT

RUN = next(function for function in FUNCTIONS if function.name == "Run")


@pytest.fixture(params=["oldest", "newest"])
def header(request):
    return find_header(ROOT / f"build/conda/headers-{request.param}")


def test_the_table_matches(header):
    assert mismatches(header) == ""


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"slot": RUN.slot + 1}, "slot of Run"),
        ({"returns": "void"}, "signature of Run"),
        ({"parameters": RUN.parameters.replace("size_t", "int")}, "signature of Run"),
        ({"since": 99}, "first version of Run"),
    ],
)
def test_a_wrong_row_fails(header, change, complaint):
    assert complaint in mismatches(header, [RUN._replace(**change)])


def test_the_headers_keys_are_found(header):
    expected = {"session.intra_op.allow_spinning", "run.memory.enable_memory_arena_shrinkage"}
    assert expected <= header_keys(header)
