"""What goes into a function, and what comes out."""

import numpy as np
import pytest
import scipy.sparse
from common import IS_LAST, RANK, SIZE, WORLD, identity, matrix, mine, normal, refused, several_ranks
from numpy.testing import assert_allclose, assert_array_equal

import spmx


@pytest.mark.parametrize("layout", ["", "on [x, _]", "on [_, x]", "on [_, _]"])
def test_whole_arrays_and_shards_in_any_layout(layout):
    x, give = normal(7, 5), identity(f"f64[n, 5] {layout}")
    for value in (
        x,
        np.asfortranarray(x),
        np.repeat(x, 2, 0)[::2],
        x.tolist(),
        x.astype(">f8"),
        spmx.shard(x[mine(7)]),
    ):
        tensor = give(value)
        assert (tensor.shape, tensor.dtype) == ((7, 5), np.float64)
        assert_array_equal(tensor, x)
        (row, column), (rows, columns) = tensor.offset, tensor.local.shape
        assert_array_equal(tensor.local, x[row : row + rows, column : column + columns])
    assert np.asarray(give(x[:0])).shape == (0, 5)


@pytest.mark.parametrize(
    "form", ["csr", "csc", "coo", "lil", "dia", "dok", "bsr", "csr_array", "wide", "dense"]
)
@pytest.mark.parametrize("declared", ["sparse f64[n, m]", "sparse f64[n, m] on [_, x]", "f64[n, m]"])
def test_sparse_formats(form, declared):
    def convert(m):
        if form == "wide":
            m.indices, m.indptr = m.indices.astype(np.int64), m.indptr.astype(np.int64)
            return m
        return (
            scipy.sparse.csr_array(m)
            if form == "csr_array"
            else m.toarray()
            if form == "dense"
            else m.asformat(form)
        )

    a, give = matrix(9, 6), identity(declared)
    for value in convert(a.copy()), spmx.shard(convert(a[mine(9)])):
        tensor = give(value)
        assert_array_equal(tensor.to_scipy().toarray(), a.toarray())
        assert_array_equal(tensor, a.toarray())
    if tensor.sparse:
        (row, column), (rows, columns) = tensor.offset, tensor.local.shape
        assert_array_equal(tensor.local.toarray(), a.toarray()[row : row + rows, column : column + columns])


def test_unsorted_repeats_add_up_and_id_zero_stays():
    repeats = scipy.sparse.csr_matrix(([1.0, 2, 4], [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    assert_array_equal(identity("sparse f32[2, 3]")(repeats), [[2, 0, 5], [0, 0, 0]])
    assert identity("sparse i64[1, 2]")(np.array([[0, 7]])).to_scipy().nnz == 2
    repeats.indices[1] = 3
    with refused("x: .*has column 3"):
        identity("sparse f32[2, 3]")(repeats)


def test_sparse_tensors_of_higher_rank():
    x = normal(4, 3, 2) * (normal(4, 3, 2, seed=1) > 0)
    tensor = identity("sparse f64[4, 3, 2] on [x, _, _]")(x)
    coordinates, values = tensor.entries()
    assert_array_equal(x[tuple(coordinates)], values)
    assert WORLD.allreduce(len(values)) == np.count_nonzero(x)
    assert_array_equal(tensor, x)


@pytest.mark.parametrize(
    "dtype, value",
    [
        ("i32", np.array([1, 2**31])),
        ("i32", np.array([2.0**31], np.float32)),
        ("i64", np.array([0.5])),
        ("i64", np.array([np.nan])),
        ("i64", np.array([2**63], np.uint64)),
        ("u8", np.array([-1], np.int8)),
        ("f32", np.array([2**24 + 1])),
        ("f64", np.array([2**63 - 1])),
        ("f16", np.array([70000])),
        ("bf16", np.array([257])),
        ("i64", 0.5),
        ("f32", 2**24 + 1),
    ],
)
def test_a_conversion_may_not_change_an_integer(dtype, value):
    with refused(f"x: {dtype} cannot hold"):
        identity(f"{dtype}[n]", dims={"n": 2})(value)


def test_conversions_that_keep_the_values():
    assert_array_equal(identity("i32[n]")(np.array([-(2.0**31), 3])), [-(2**31), 3])
    assert_array_equal(identity("i64[n]")(np.array([2**63 - 1], np.uint64)), [2**63 - 1])
    assert_array_equal(identity("u8[n]")(np.array([True, False])), [1, 0])
    assert_array_equal(identity("f32[n]")(np.array([0.1, 2**24])), np.float32([0.1, 2**24]))
    assert_array_equal(
        identity("bf16[n]")([1.00390625, 1.01171875, np.inf, np.nan]), [1, 1.015625, np.inf, np.nan]
    )
    assert int(identity("i64[]")(2**62 + 1)) == 2**62 + 1
    assert float(identity("bf16[]")(1.5)) == 1.5
    near_ties = np.array([1.00390625 + 1e-10, -1.01171875 + 1e-10])
    assert np.asarray(identity("bf16[n]")(near_ties)).tolist() == [1.0078125, -1.0078125]
    assert_array_equal(identity("i64[2]")(2**62 + 1), [2**62 + 1] * 2)
    assert_array_equal(identity("f64[2]")(np.float64(0.1)), [0.1] * 2)


def test_strings():
    words = ["a", "", "zwölf", "nul\0"]
    expected = [word.encode() for word in words]
    assert np.asarray(identity("str[n] on [x]")(words)).tolist() == expected
    assert np.asarray(identity("str[n]")(spmx.shard(expected[mine(4)]))).tolist() == expected
    assert np.asarray(identity("str[n]")(np.array(words[:3]))).tolist() == expected[:3]
    with refused("x: 1 is no string"):
        identity("str[n]")([1])


def test_dlpack_both_ways():
    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    x = normal(4, 2)
    assert_array_equal(np.from_dlpack(identity("f64[n, 2] on [x, _]")(Foreign())), x)


@pytest.mark.parametrize("layout", ["x, _", "_, x"])
def test_an_input_among_the_sources_is_read_in_each_call(layout):
    x = np.ones((6, 3), np.float32)
    f = spmx.compile(f"input x: f32[6, 3] on [{layout}]\ntotal = reduce_sum(x)\noutput total, x", {"x": x})
    first = f()
    x += 1
    assert [float(first["total"]), float(f()["total"])] == [18, 36]
    assert_array_equal(first["x"], np.ones((6, 3)))


def test_constants_and_variables_do_not_follow_the_callers_array():
    c, v = np.ones(4), np.ones(4)
    f = spmx.compile(
        "const c: f64[4]\nvar v: f64[4]\ninput x: f64[n]\ny = c * v * x\nupdate v += 1\noutput y",
        {"c": c, "v": v},
    )
    c[:], v[:] = 5, 7
    assert_array_equal(f(x=np.ones(4))["y"], np.ones(4))
    assert_array_equal(v, [7] * 4)


def test_tensors_outlive_calls_and_functions():
    text = """input x: f64[n, 4]\ninput s: sparse f64[n, n]\nvar v: f64[2]\nupdate v += 1
dense = relu(s @ x + 1)\nflat = reshape(dense, [-1])\nboth = concat(x * 2, x + 1, axis=1)\nsame = dense
product = s @ s\nscaled = product * 2\nfixed = arange(3)
output dense, flat, both, same, product, scaled, fixed, v"""
    f, kept = spmx.compile(text), []
    for step, n in enumerate([9, 9, 9, 9, 5, 9, 9]):
        x, s = normal(n, 4, seed=step), matrix(n, n, seed=step)
        dense, product = np.maximum(s @ x + 1, 0), (s @ s).toarray()
        expected = [
            dense,
            dense.ravel(),
            np.hstack([x * 2, x + 1]),
            dense,
            product,
            product * 2,
            range(3),
            [step + 1] * 2,
        ]
        results = f(x=x, s=s)
        if step % 3 != RANK:  # Ranks differ in which results' memory is free again.
            kept += [(t.local, t.local.copy()) for t in results.values()]
        for tensor, values in zip(results.values(), expected, strict=True):
            assert_allclose(tensor, values, atol=1e-12)
    f.close()
    del f
    for now, before in kept:
        assert (now != before).sum() == 0
    assert_allclose(results["product"], product, atol=1e-12)


def test_tensors_pass_between_functions_of_any_mesh_and_type():
    x = matrix(7, 4).toarray()
    dense = identity("f64[n, 4] on [_, x]")(x)
    sparse = identity("sparse f64[n, 4] on [_, b]", mesh="a=1,b=*")(dense)
    assert_array_equal(identity("f64[n, 4]")(dense), x)
    assert_array_equal(identity("f32[n, 4]", threads=2)(sparse), x.astype(np.float32))
    assert_allclose(
        spmx.compile("const c: sparse f64[n, 4]\ny = c * 2\noutput y", {"c": sparse})()["y"], 2 * x
    )
    with refused("x: i32 cannot hold"):
        identity("i32[n, 4]")(dense)


def test_a_tensor_behaves_as_python_expects():
    scalar, rows = identity("f32[]")(2.5), identity("f32[6, 2] on [x, _]")(1)
    if IS_LAST:  # None of this is collective.
        assert (float(scalar), f"{scalar:.2f}", bool(scalar), scalar.layout) == (2.5, "2.50", True, "")
        assert repr(scalar) == "spmx.Tensor(f32[], 2.5)"
        assert repr(rows).startswith(
            "spmx.Tensor(f32[6, 2]" + (" on [x, _], here [4:6, 0:2])" if SIZE == 3 else ", [[")
        )
    with pytest.raises(TypeError):
        float(rows)
    np.array(rows)[:] = 9
    assert_array_equal(np.asarray(rows, dtype=np.int8), np.ones((6, 2)))


def test_files_in_and_out(folder):
    x, a = normal(5, 3), matrix(5, 5)
    identity("f64[n, 3] on [x, _]")(x).save(folder / "x.npy")
    identity("sparse f64[n, n]")(a).save(str(folder / "a.npz"))
    assert_array_equal(np.load(folder / "x.npy"), x)
    f = spmx.compile(
        "const a: sparse f64[n, n]\ninput x: f64[n, k]\ny = a @ x\noutput y", {"a": folder / "a.npz"}
    )
    assert_allclose(f(x=folder / "x.npy")["y"], a @ x)
    assert_allclose(f(x="fill:2")["y"], a @ np.full((5, 3), 2))
    with refused("x: .*absent.npy"):
        f(x=folder / "absent.npy")


@pytest.mark.parametrize(
    "value, message",
    [
        (np.ones(3), r"declared f32\[n, 2\]"),
        (None, "cannot become f32"),
        ([[1], [2, 3]], "x: "),
        (np.ones((2, 2), complex), "complex"),
        ("a\0", "NUL"),
        (np.ma.masked_all((3, 2)), "masked"),
    ],
)
def test_a_bad_value_on_one_rank_raises_on_all(value, message):
    give = identity("f32[n, 2]")
    with refused(message):
        give(value if IS_LAST else np.ones((3, 2)))
    assert_array_equal(give(np.ones((3, 2))), np.ones((3, 2)))


@several_ranks
def test_whole_tensors_that_differ_are_refused():
    with refused("x: the whole tensor.* differs between ranks"):
        identity("f64[n, 2]")(normal(10_000, 2, seed=RANK))
    with refused("x: the whole tensor.* differs between ranks"):
        identity("sparse f64[n, 9]")(matrix(9, 9, seed=RANK))
    with refused("different kinds of arguments"):
        identity("f64[n, 2]")(spmx.shard(normal(3, 2)) if IS_LAST else normal(3, 2))
