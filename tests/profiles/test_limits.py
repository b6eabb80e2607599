"""Small input that would cost much is refused, and input within the limits loads."""

import pytest

import ortcfg

_ALIASES = ", ".join(
    ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10))]
)
_MERGES = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 7)
)


def growing(first, reference, count=9):
    """A chain of values, each of which refers nine times to the one before."""
    return [first, *(reference.replace("N", str(n)) * 9 for n in range(count))]


def unchecked(values):
    return "".join(f'unchecked.k{n}: "{value}"\n' for n, value in enumerate(values))


COSTLY = {
    "aliases in oc.create": (f"description: |\n  ${{oc.create:'{{{_ALIASES}}}'}}", "10000 values"),
    "aliases of long text": (
        f"description: &a {'x' * 200_000}\ncustom_ops_libraries: [{'*a,' * 9000}]",
        "1048576 characters",
    ),
    "merge keys": (_MERGES, "10000 values"),
    "references": (unchecked(growing("x" * 9, "${unchecked.kN}")), "16384 characters"),
    "oc.select": (unchecked(growing("x" * 9, "${oc.select:.kN}")), "16384 characters"),
    "references within a list": (
        f"custom_ops_libraries: {growing('x' * 9, '${custom_ops_libraries.N}')}",
        "16384 characters",
    ),
    "oc.decode of itself": (
        "unchecked.a: \\${oc.decode:\\${.a}}\nunchecked.b: ${oc.decode:${.a}}",
        "limit of 128 interpolations|recursion",
    ),
    "a long chain": (
        unchecked([*(f"${{.k{n + 1}}}" for n in range(40)), "end"]),
        "limit of 16 interpolations",
    ),
    "many interpolations": (unchecked(["${oc.env:A,1}"] * 129), "128 interpolations"),
    "a long interpolation": (f"description: ${{oc.env:A,[{'a,' * 100_000}]}}", "16384 characters"),
    "deep brackets": ("description: ${oc.decode:" + "[" * 5000, "levels of brackets"),
    "unknown keys": ("".join(f"session.k{n}: 1\n" for n in range(4000)), "4000 unknown keys"),
    "unknown keys in a rule": ("".join(f"models.a.k{n}: 1\n" for n in range(4000)), "4000 unknown"),
    "a long key": (f"? {'k' * 100_000}\n: {{a: 1, b: 2}}", "2048 bytes"),
    "many parents": (f"defaults: [{'stock,' * 9000}]", "64 files"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_profile_is_refused(profiles, name):
    text, limit = COSTLY[name]
    with pytest.raises(ortcfg.ProfileError, match=limit):
        ortcfg.load_profile("p", config_dir=profiles(p=text))


def test_inherited_files_count_together(profiles):
    half = f"custom_ops_libraries: [{'a,' * 6000}]"
    folder = profiles(parent=half, p=f"defaults: [parent]\n{half}")
    assert len(ortcfg.load_profile("parent", config_dir=folder)["custom_ops_libraries"]) == 6000
    with pytest.raises(ortcfg.ProfileError, match="10000 values"):
        ortcfg.load_profile("p", config_dir=folder)


def test_the_most_interpolations_load(profiles):
    folder = profiles(p=unchecked(["${oc.env:ABSENT,a}"] * 128))
    assert list(ortcfg.load_profile("p", config_dir=folder).values()) == ["a"] * 128


@pytest.mark.parametrize(
    "overrides, cause",
    [
        (["session.intra_op_num_threads=" + "9" * 5000], "0 to 1024"),
        (["custom_ops_libraries=[" + "9" * 5000 + "]"], "not an override"),
        (["session.logid=${oc.decode:" + "9" * 5000 + "}"], "limit"),
        (["session.logid=" + "[']'," * 1500], "not an override|limit"),
        (["session.logid=" + "x" * 9000], "8192 characters"),
        (["k" * 9000 + "=1"], "2048 bytes"),
        ([f"k{n}=1" for n in range(60)], "60 unknown keys"),
        ([None], "not text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_costly_override_is_refused(overrides, cause):
    with pytest.raises(ortcfg.ProfileError, match=cause):
        ortcfg.load_profile("stock", overrides)
