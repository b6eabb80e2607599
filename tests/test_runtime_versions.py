from tests.runtime_versions import last_of_each_minor

LISTING = """onnxruntime (2.0.0)
Available versions: 2.0.0, 1.100.0, 1.24.10, 1.24.9, 1.21.0, 1.20.1, 1.20.0, 1.19.2, 1.9.0
  INSTALLED: 1.24.9
"""


def test_the_cache_suite_gets_the_last_release_of_every_minor_version():
    expected = ["1.20.1", "1.21.0", "1.24.10", "1.100.0", "2.0.0"]
    assert last_of_each_minor(LISTING, "1.20.1") == expected
