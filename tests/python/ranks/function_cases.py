"""Compiling, calling, variables, checkpoints and reports."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from common import IS_LAST, RANK, SIZE, WORLD, matrix, mine, normal, refused, several_ranks
from numpy.testing import assert_allclose, assert_array_equal

import spmx

FIT = """input x: f64[b, 3]
input y: f64[b, 1]
var w: f64[3, 1] = 0.5
loss = reduce_mean((dropout(x, 0.25) @ w - y) ** 2)
minimize loss with adam(rate=0.1)
output loss"""


def train(f, steps):
    return [
        float(f(x=normal(5 + step % 2, 3, seed=step), y=normal(5 + step % 2, 1))["loss"]) for step in steps
    ]


def test_a_graph_layer_with_batches_of_any_size(folder):
    adj, feat = matrix(20, 20), normal(20, 4)
    if RANK == 0:
        np.save(folder / "feat.npy", feat)
    WORLD.Barrier()
    text = """const adj: sparse f64[n, n]\nconst feat: f64[n, f]\nvar w: f64[f, h] = 2\ninput ids: i64[b]
out = take(adj @ (feat @ w), ids)\noutput out"""
    f = spmx.compile(text, {"adj": adj, "feat": str(folder / "feat.npy")}, dims={"h": 2})
    assert repr(f).startswith(f"<spmx.Function (ids: i64[b]) -> out on {SIZE} rank")
    for b in [*range(12), 3]:
        assert_allclose(f(ids=np.arange(b))["out"], (adj @ feat @ np.full((4, 2), 2))[:b])
    assert (spmx.rank(), spmx.size()) == (RANK, SIZE)


def test_a_reordering_is_not_seen():
    adj, v, x = matrix(40, 40), normal(40, 2), normal(40, 2, seed=1)
    text = (
        "const adj: sparse f64[n, n]\nvar v: f64[n, 2]\ninput x: f64[n, 2]\nupdate v = adj @ v + x\noutput v"
    )
    f = spmx.compile(text, {"adj": adj, "v": v}, reorder="always")
    assert f.explain() != spmx.compile(text, {"adj": adj}, reorder="never").explain()
    for value in x, spmx.shard(x[mine(40)]):
        v = adj @ v + x
        assert_allclose(f(x=value)["v"], v)
        assert_allclose(f.variables["v"], v)


def test_an_input_gives_its_size_to_generators_and_variables():
    f = spmx.compile(
        "const c: f32[k]\nvar v: f32[k]\ninput x: f32[k]\ny = c + v + x\noutput y", {"c": "fill:2"}
    )
    with refused("the size of k is not known yet"):
        f.variables["v"]
    assert_array_equal(f(x=[1, 2])["y"], [3, 4])
    with refused("is 3, but k is 2"):
        f(x=[1, 2, 3])


@pytest.mark.parametrize("default", ["fill:2", 2, np.full(3, 2), np.full(3, 2, np.float32)])
def test_a_source_is_an_inputs_default(default):
    f = spmx.compile(
        "input a: f32[3]\ninput b: f32[n]\ny = reduce_sum(a) + reduce_sum(b)\noutput y", {"a": default}
    )
    assert [float(f(**given, b=[1])["y"]) for given in ({"a": 5}, {}, {"a": np.zeros(3)}, {})] == [
        16,
        7,
        1,
        7,
    ]
    with refused("the input b has no value"):
        f()
    with refused("has no input named 'c'"):
        f(b=[1], c=2)


def test_variables_are_read_and_assigned():
    f = spmx.compile(FIT, {"w": np.ones((3, 1)), "w.first_moment": np.full((3, 1), 3)}, layouts={"w": "x,_"})
    assert list(f.variables) == ["w", "w.first_moment", "w.second_moment", "w.step"]
    assert_array_equal(f.variables["w.first_moment"], np.full((3, 1), 3))
    before = f.variables["w"]
    assert before.layout == ("x,_" if SIZE > 1 else "_,_") and not before.local.flags.writeable
    train(f, range(2))
    np.asarray(before)[:] = 9
    assert_array_equal(before, np.ones((3, 1)))
    assert (np.asarray(f.variables["w"]) != 1).all()
    for value in 2, "fill:2", np.full((3, 1), 2), spmx.shard(np.full((3 * IS_LAST, 1), 2)):
        f.variables["w"] = before
        f.variables["w"] = value
        assert_array_equal(f.variables["w"], np.full((3, 1), 2))
    with refused(r"w: cannot assign f64\[4, 1\]"):
        f.variables["w"] = np.ones((4, 1))
    with refused("has no var named 'u'"):
        f.variables["u"] = 1
    assert f.variables.get("u") is None


def test_a_look_at_the_variables_before_the_first_call_changes_nothing():
    f = spmx.compile("input x: f32[n]\nvar a: f32[] = n\nvar b: f32[] = n\noutput a, b")
    f.variables["b"] = 7
    assert [float(value) for value in f(x=[1, 2]).values()] == [2, 7]


def test_a_resumed_run_has_the_same_bits(folder):
    expected = train(spmx.compile(FIT, seed=3), range(6))
    assert expected != train(spmx.compile(FIT, seed=4), range(6))
    first, second = spmx.compile(FIT, seed=3), spmx.compile(FIT, seed=3)
    assert first.resume(folder) == 0
    for step in range(3):
        train(first, [step])
        first.save(folder)
    assert second.resume(folder) == second.step == 3
    assert train(second, range(3, 6)) == expected[3:]
    second.save(folder)
    second.close()
    with refused("has not loaded"):
        first.save(folder)
    assert spmx.compile(FIT).resume(folder) == 6


def test_a_failed_step_changes_nothing():
    f = spmx.compile(
        "var t: f32[4, 2] = 1\ninput ids: i64[b]\ny = embedding_lookup(t, ids)\nupdate t += 1\noutput y"
    )
    with refused("<program>:3: embedding_lookup.*7"):
        f(ids=spmx.shard([7] if IS_LAST else [0, 1]))
    assert f.step == 0
    assert_array_equal(f(ids=[3])["y"], [[1, 1]])


@pytest.mark.parametrize(
    "text, sources, options, message",
    [
        ("y = (", {}, {}, "<program>:1"),
        ("y = nothing(1)\noutput y", {}, {}, "nothing"),
        ("const c: f32[n]\ninput x: f32[n]\noutput c", {"c": "absent.npy"}, {}, "absent.npy"),
        ("const c: f32[2]\noutput c", {"d": 1}, {}, "declares no tensor named 'd'"),
        ("const c: f32[2]\noutput c", {"c": [1, 2, 3]}, {}, "is 3, but 2 is declared"),
        ("const c: f32[n]\nconst d: f32[n]\noutput c", {"c": [1], "d": [1, 2]}, {}, "d: .*is 2, but n is 1"),
        ("", {}, {"exchange": "fast"}, "exchange is one of auto, gather, pull, push, mixed"),
        ("", {}, {"dims": {"n": 1}}, "no dimension named 'n'"),
        ("", {}, {"dims": {"n": 1.5}}, "TypeError"),
        ("", {}, {"mesh": "x=7"}, "x=7"),
        ("", {}, {"threads": -1}, "threads"),
        ("", {}, {"comm": 0}, "intracommunicator"),
        (Path("absent.spmx"), {}, {}, "absent.spmx"),
    ],
)
def test_faults_in_compiling(text, sources, options, message):
    with refused(message):
        spmx.compile(text, sources, **options)


@several_ranks
def test_ranks_that_go_different_ways_are_told():
    with refused("<program>:1"):
        spmx.compile("y = (" if IS_LAST else "y = 1")
    f, g = (spmx.compile("var v: f32[4]\ny = reduce_sum(v)\noutput y") for _ in range(2))
    with refused("different calls"):
        f() if IS_LAST else g()
    with refused("different calls"):
        f() if IS_LAST else f.variables["v"]
    assert float(f()["y"]) == 0


def test_a_closed_function_refuses_calls():
    with spmx.compile(FIT) as f:
        train(f, [0])
    f.close()
    for use in lambda: train(f, [0]), lambda: f.stats, lambda: f.variables["w"], f.explain:
        with refused("closed"):
            use()


def test_warnings_come_on_rank_0(recwarn):
    text = "const a: sparse f32[4, 4]\ny = exp(a)\noutput y"
    f = spmx.compile(text, {"a": matrix(4, 4)})
    found = [(w.category, w.filename) for w in recwarn if "exp has no sparse form" in str(w.message)]
    assert found == [(spmx.Warning, __file__)] * (RANK == 0)
    assert f.stats["densified"] == ["exp"]
    with refused("exp"):
        spmx.compile(text, {"a": matrix(4, 4)}, no_densify=True)


def test_reports(folder):
    text = "const a: sparse f32[n, n]\ninput x: f32[n, k] on [x, _]\ny = a @ x\noutput y"
    f = spmx.compile(text, {"a": matrix(300, 300)}, profile=True, trace=True)
    f(x=normal(300, 8))
    assert f.stats["ranks"] == SIZE == len(f.stats["peak_rss_bytes"]) and f.stats["step_seconds"] > 0
    assert (f.stats["bytes_exchanged"] > 0) == (SIZE > 1)
    assert (
        "matmul" in f.explain()
        and "matmul" in f.profile()
        and f.explain(2, format="dot").count("digraph") == 1
    )
    assert "matmul" in json.dumps(json.loads(f.trace()))
    spmx.compile("const a: sparse f32[n, n]\noutput a", {"a": matrix(300, 300)})()["a"].save(folder / "a.mtx")
    from_file = spmx.compile(text, {"a": folder / "a.mtx"}, dims={"k": 8})
    figures = [json.loads(g.explain(16, format="json")) for g in (f, from_file)]
    assert figures[0]["ranks"] == 16 and figures[0]["bytes_exchanged"] == figures[1]["bytes_exchanged"] > 0


def test_files_are_streamed(folder):
    if RANK == 0:
        (folder / "rows.csv").write_text("a,b\n" + "".join(f"{i},\n" for i in range(5)))
        for step in range(3):
            np.save(folder / f"{step}.npy", np.ones(step + 1))
    WORLD.Barrier()
    text = "input x: f32[n, 2]\ninput z: f32[m]\ny = reduce_sum(x) + 100 * reduce_sum(z)\noutput y"
    f = spmx.compile(text, {"x": folder / "rows.csv", "z": folder / "{step}.npy"}, batch={"n": 2}, missing=10)
    assert [float(f()["y"]) for _ in range(f.batches)] == [121, 225, 314]


def test_communicators_work_apart():
    half = WORLD.Split(RANK % 2)
    f = spmx.compile("input x: f32[n]\ny = reduce_sum(x)\noutput y", comm=half)
    ranks = half.size
    half.Free()
    for _ in range(1 + RANK % 2):
        total = f(x=spmx.shard([1]))["y"]
    assert float(total) == ranks
    everyone = spmx.compile("input x: f32[]\noutput x", comm=WORLD)
    if SIZE > 1:
        with refused("another communicator"):
            everyone(x=total)


def test_a_plugin_adds_ops():
    spmx.load_plugin(Path(os.environ["SPMX_BUILD"]) / "examples/plugins/.libs/neighbour_max.so")
    f = spmx.compile(
        "const a: sparse f32[2, 2]\nconst b: f32[2, 1]\ny = example.neighbour_max(a, b)\noutput y",
        {"a": [[1, 1], [1, 0]], "b": [[3], [5]]},
    )
    assert_array_equal(f()["y"], [[5], [3]])
    with refused("absent.so"):
        spmx.load_plugin("absent.so")
