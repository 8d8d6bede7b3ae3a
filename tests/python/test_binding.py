"""The binding that is generated from kpconv.h."""

import ctypes
import os
import re
import sys

import kpconv
import pytest
from built import SOURCE, run
from kpconv import _errors, _library, _structs

HEADER = re.sub(r"//.*", "", (SOURCE / "include/kpconv/kpconv.h").read_text())
ENUMS = dict(re.findall(r"typedef int32_t (\w+);\s*enum \{(.*?)\}", HEADER, re.S))
STRUCTS = _structs.BINDING.structs
type_of = STRUCTS.__getitem__


def compile_with_header(lines):
    flags = ["-std=c++17", "-fsyntax-only", f"-I{SOURCE}/include", "-xc++", "-"]
    run(os.environ["CXX"], *flags, input="\n".join(["#include <kpconv/kpconv.h>", *lines]))


def test_nothing_in_the_header_is_passed_over():
    assert len(STRUCTS) == len(re.findall(r"struct \w+ \{", HEADER)) > 50
    assert len(_structs.BINDING.functions) == HEADER.count("KPCONV_API") > 90


def test_the_compiler_passes_the_arguments_alike():
    """A letter for each: a pointer, a double, or the size of an integer."""

    def letter(kind):
        if kind is None or kind is ctypes.c_double:
            return "d" if kind else "v"
        is_integer = isinstance(kind._type_, str) and kind._type_ in "iIlL"
        return str(ctypes.sizeof(kind)) if is_integer else "p"

    lines = [
        """
        #include <string_view>
        #include <type_traits>
        template <class T> constexpr char letter =
            std::is_pointer_v<T> ? 'p' : std::is_integral_v<T> ? '0' + sizeof(T) : 'd';
        template <> constexpr char letter<void> = 'v';
        template <class... T> constexpr char letters[] = {letter<T>..., 0};
        template <class R, class... T> constexpr std::string_view of(R (*)(T...)) {
            return letters<R, T...>; }"""
    ]
    for name in _structs.BINDING.functions:
        function = getattr(_library.lib, name)
        lines.append(
            f'static_assert(of({name}) == "{"".join(map(letter, [function.restype, *function.argtypes]))}");'
        )
    compile_with_header(lines)


def test_the_compiler_lays_the_structs_out_alike():
    lines = []
    for name in STRUCTS:
        struct = type_of(name)
        lines.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});")
        lines += [
            f"static_assert(offsetof({name}, {it}) == {getattr(struct, it).offset});"
            for it, _ in struct._fields_
        ]
    compile_with_header(lines)


def test_no_option_struct_ends_in_padding():
    """A member added there would not change the size."""
    for struct in _structs.Options.__subclasses__():
        last = getattr(struct, struct._fields_[-1][0])
        assert last.offset + last.size == ctypes.sizeof(struct), struct


@pytest.mark.parametrize("name", sorted(set(ENUMS) - {"kpconv_status"}))
def test_an_enumeration_has_the_numbers_of_the_header(name):
    constants = re.findall(r"_([A-Z0-9]+) = (\d+)", ENUMS[name])
    names = getattr(_structs, name.removeprefix("kpconv_").upper())
    assert list(enumerate(names)) == [(int(number), word.lower()) for word, number in constants]


def test_each_status_has_its_exception():
    statuses = {
        int(number): word for word, number in re.findall(r"KPCONV_(\w+) = (\d+)", ENUMS["kpconv_status"])
    }
    for number, error in _errors.BY_STATUS.items():
        expected = "FileAccess" if statuses[number] == "IO" else statuses[number].title().replace("_", "")
        assert error is getattr(kpconv, expected + "Error")


def test_importing_takes_only_numpy_and_the_standard_library():
    code = """
import sys, numpy
before = set(sys.modules)
import kpconv
packages = {name.split(".")[0] for name in set(sys.modules) - before}
print(kpconv.__version__, *packages - sys.stdlib_module_names - {"numpy"})
"""
    assert run(sys.executable, "-c", code).stdout.split() == [os.environ["KPCONV_VERSION"], "kpconv"]


def test_a_missing_library_is_explained():
    error = run(sys.executable, "-c", "import kpconv", env={"KPCONV_LIBRARY": "/absent.so"}, status=1).stderr
    assert re.search("ImportError: .*/absent.so.*KPCONV_LIBRARY", error)


def test_a_library_that_lacks_a_function_is_explained():
    error = run(sys.executable, "-c", "import kpconv", env={"KPCONV_LIBRARY": "libm.so.6"}, status=1).stderr
    assert re.search("ImportError: .*libm.so.6 has no kpconv_.*KPCONV_LIBRARY", error)


def test_the_library_is_found_in_any_folder_of_the_package(tmp_path):
    """As after `pip install -e`."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libkpconv.so.0").symlink_to(os.environ["KPCONV_LIBRARY"])
    code = f"""
import importlib.util, sys
spec = importlib.util.find_spec("kpconv")
spec.submodule_search_locations.append({str(tmp_path)!r})
sys.modules["kpconv"] = kpconv = importlib.util.module_from_spec(spec)
spec.loader.exec_module(kpconv)
print(kpconv.__version__)
"""
    assert run(sys.executable, "-c", code, env={"KPCONV_LIBRARY": ""}).stdout.strip() == kpconv.__version__


def test_structs_that_the_header_fixes_keep_their_size():
    held = {kind for struct in STRUCTS for _, kind in type_of(struct)._fields_}
    held |= {kind._type_ for struct in STRUCTS for name, kind in type_of(struct)._fields_ if name == "items"}
    sizes = {
        name.removeprefix("kpconv_"): ctypes.sizeof(type_of(name))
        for name in STRUCTS
        if type_of(name) in held and not issubclass(type_of(name), _structs.List)
    }
    assert sizes == {
        "matrix": 40,
        "device": 40,
        "check": 24,
        "units": 24,
        "cloud_info": 96,
        "feature": 24,
        "class": 16,
        "layer": 24,
        "layer_output": 104,
        "named_matrix": 48,
        "class_group": 24,
        "class_score": 88,
        "survey_file": 16,
        "file_report": 88,
        "labelled_file": 48,
        "label_set": 24,
    }
