"""The .npy format, with NumPy as the other writer and reader."""

import gzip
import io
import subprocess

import numpy as np
import pytest

CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
TABLE = np.arange(12, dtype="<i2").reshape(4, 3)
TABLE_BYTES = TABLE.tobytes()


def written(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def archived(save):
    file = io.BytesIO()
    save(file, TABLE)
    return file.getvalue()


def with_dict(text, data=TABLE_BYTES):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode("latin1") + data


def with_fields(descr="'<i2'", order="False", shape="(4, 3)", data=TABLE_BYTES):
    return with_dict(f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}\n", data)


def assert_copied(tool, content):
    """NumPy reads the same bits from the tool's copy as from the original."""
    (tool.folder / "in.npy").write_bytes(content)
    tool.output("eval", "x", "x=in.npy", "-o", "out.npy")
    expected = np.load(io.BytesIO(content))
    got = np.load(tool.folder / "out.npy")
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype.newbyteorder("="))
    assert got.tobytes() == expected.astype(got.dtype).tobytes()
    assert ((tool.folder / "out.npy").stat().st_size - got.nbytes) % 64 == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("code", CODES)
def test_every_type_and_order(tool, code, byte_order, order):
    dtype = np.dtype(byte_order + code)
    bits = np.frombuffer(np.random.default_rng(1).bytes(105 * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        bits[np.isnan(bits)] = np.nan
    values = bits.view("u1") > 127 if code == "?" else bits
    assert_copied(tool, written(values.reshape(3, 5, 7).copy(order)))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (0, 2**50), (1, 2) * 8])
def test_shapes(tool, shape):
    assert_copied(tool, written(np.arange(np.prod(shape), dtype="f4").reshape(shape)))


DIALECTS = {
    "version 2": written(TABLE, (2, 0)),
    "version 3": written(TABLE, (3, 0)),
    "no padding or newline": with_dict("{'descr':'<i2','fortran_order':False,'shape':(4,3)}"),
    "reordered": with_dict('{"shape": (4, 3,), "descr": "<i2",\n\t"fortran_order": True}\n'),
    "python 2": with_fields(descr="u'<i2'", shape="(4L, 3L)"),
    "native order": with_fields(descr="'=i2'"),
    "no order": with_fields(descr="'i2'"),
    "type letter": with_fields(descr="'>h'"),
    "type name": with_fields(descr="'int16'"),
    "ordered byte": with_fields(descr="'>i1'", shape="(24,)"),
    "appended array": written(TABLE) + written(-TABLE),
}


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("name", DIALECTS)
def test_other_writers(tool, name):
    assert_copied(tool, DIALECTS[name])


def test_any_byte_but_zero_is_true(tool):
    (tool.folder / "in.npy").write_bytes(with_fields("'|b1'", shape="(3,)", data=b"\x07\0\xfe"))
    assert tool.json("eval", "x.astype(int8)", "x=in.npy")["values"] == [1, 0, 1]


REFUSED = [
    ("structured", written(np.zeros(1, [("descr", "f4"), ("it's", "i1", (2, 2))]))),
    ("structured", written(np.zeros(1, [("größe€", "f4")]), (3, 0))),
    ("objects", written(np.array([None]))),
    ("complex", written(np.array([1j]))),
    ("datetime", written(np.array([0], "M8[D]"))),
    ("timedelta", written(np.array([0], "m8[h]"))),
    ("strings", written(np.array(["one"]))),
    ("strings", written(np.array([b"one"]))),
    ("long double", with_fields("'<f16'", shape="()")),
    ("bfloat16", with_fields("'|V2'")),
    ("'<i3'", with_fields("'<i3'")),
    (r"'\x1b[2J'", with_fields("'\x1b[2J'")),
    (".npz", archived(np.savez)),
    (".npz", archived(np.savez_compressed)),
    ("gzip", gzip.compress(written(TABLE))),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\n"),
    ("copied as text", written(TABLE).decode("latin1").encode()),
    ("magic", b"height,weight\n"),
    ("is empty", b""),
    ("version 4.0", b"\x93NUMPY\4\0" + written(TABLE)[8:]),
    ("header claims", b"\x93NUMPY\3\0\0\0\0\x80" + written(TABLE)[10:]),
    *[("truncated", written(TABLE)[:size]) for size in (3, 7, 9, 10, 127, 128, 151)],
    ("truncated", with_fields(shape=f"({2**55},)")),
    ("overflows", with_fields(shape=f"({2**63 + 12},)")),
    ("overflows", with_fields(shape=f"({2**62},)")),
    ("overflows", with_fields(shape=f"(4, {2**62 + 3})")),
    ("overflows", with_fields(shape=f"(0, {2**40}, {2**40})")),
    ("negative", with_fields(shape="(-4, -3)")),
    ("not an integer", with_fields(shape="(4.0, 3)")),
    ("not an integer", with_fields(shape="('4', 3)")),
    ("not a tuple", with_fields(shape="12")),
    ("at most 16", written(np.zeros((1,) * 17))),
    ("'fortran_order'", with_fields(order="'False'")),
    ("'descr' is missing", with_dict("{'fortran_order': False, 'shape': ()}")),
    ("unknown key 'strides'", with_fields(shape="(4, 3), 'strides': (2, 8)")),
    ("closing quote", with_dict("{'descr': '<i2\\")),
    ("not a dict", with_dict("(1, 2)")),
    ("nests", with_fields(shape="[" * 30000)),
]


@pytest.mark.parametrize(("cause", "content"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(tool, cause, content):
    (tool.folder / "in.npy").write_bytes(content)
    message = tool.error(1, "eval", "x", "x=in.npy")
    assert "'in.npy'" in message
    assert cause in message


def test_the_output_may_be_an_input(tool):
    inputs = tool.bind(x=TABLE)
    printed = tool.json("eval", "x.T", *inputs, "-o", "x.npy")
    assert printed["values"] == TABLE.T.ravel().tolist()
    tool.output("eval", "x * 2", *inputs, "-o", "x.npy")
    np.testing.assert_array_equal(np.load(tool.folder / "x.npy"), TABLE.T * 2, strict=True)


def test_standard_input_must_be_a_file(tool):
    tool.bind(x=TABLE)
    arguments = ("eval", "sum(x)", "x=/dev/stdin")
    with open(tool.folder / "x.npy", "rb") as file:
        assert tool.run(*arguments, stdin=file).stdout == "66\n"
        (tool.folder / "x.npy").unlink()
        assert tool.run(*arguments, stdin=file).stdout == "66\n"
    piped = tool.run(*arguments, stdin=subprocess.PIPE)
    assert piped.returncode == 1
    assert "is a pipe" in piped.stderr


def test_saving_to_standard_output_respects_its_redirection(tool):
    arguments = ("eval", "x", *tool.bind(x=TABLE), "-o", "/dev/stdout")
    piped = tool.run(*arguments, encoding=None).stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), TABLE, strict=True)

    log = tool.folder / "log"
    log.write_bytes(b"earlier")
    with open(log, "ab") as file:
        assert tool.run(*arguments, stdout=file).returncode == 0
    assert log.read_bytes() == b"earlier" + piped
