"""spmx.torch.Module against PyTorch's own autograd."""

import numpy as np
import pytest
from common import RANK, SIZE, WORLD, matrix, mine, normal, refused, several_ranks

import spmx

torch = pytest.importorskip("torch")
close = torch.testing.assert_close

ADJ = matrix(8, 8)
DENSE_ADJ = torch.tensor(ADJ.toarray())
LAYER = """const adj: sparse f64[n, n]
input x: f64[n, f] on [x, _]
input w: f64[f, h]
y = tanh(adj @ (x @ w)) on [x, _]
output y"""


def leaf(*shape, seed=0):
    return torch.tensor(normal(*shape, seed=seed), requires_grad=True)


def rows_of(whole):
    return whole.detach()[mine(len(whole))].clone().requires_grad_()


@pytest.mark.parametrize(
    "lines",
    [
        "y = tanh(adj @ (x @ w))",
        "y = reduce_sum(sigmoid(x @ w) * 3)",
        "h = x @ w\ny = sparse_softmax(pattern(adj) * leaky_relu(h @ transpose(h))) @ h",
        "y = concat(exp(x), x @ w, axis=1)\nz = reduce_max(x, axis=0)\nsame = y\noutput z, same, x",
        "y = embedding_bag(x @ w, ids) + 1",
        "y = x * 1",
    ],
)
def test_gradcheck(lines):
    text = "const adj: sparse f64[n, n]\nconst ids: i64[2, 2]\ninput x: f64[n, 2]\ninput w: f64[2, 2]\n"
    text += lines + "\noutput y"
    layer = spmx.torch.Module(
        text, {"adj": ADJ[:4, :4], "ids": [[0, 3], [3, -1]]}, layouts={"y": "_,x"} if "bag" in lines else {}
    )
    assert torch.autograd.gradcheck(lambda x, w: layer(x=x, w=w), (leaf(4, 2), leaf(2, 2, seed=1)))


@pytest.mark.parametrize("reorder", ["never", "always"])
def test_rows_stay_on_their_ranks_and_weights_get_the_sum(reorder):
    x, w, target = leaf(8, 3), leaf(3, 2, seed=1), torch.tensor(normal(8, 2, seed=2))
    expected = torch.tanh(DENSE_ADJ @ x @ w)
    (expected * target).sum().backward()
    layer, own = (
        spmx.torch.Module(LAYER, {"adj": ADJ, "w": torch.nn.Parameter(w.detach().clone())}, reorder=reorder),
        rows_of(x),
    )
    assert "x: f64[n, f]" in repr(layer) and list(layer.state_dict()) == ["w"]
    y = layer(x=own)
    close(y, expected[mine(8)])
    y.mul_(target[mine(8)]).sum().backward()  # The output is the caller's to change.
    close(own.grad, x.grad[mine(8)])
    close(layer.w.grad, w.grad)
    with torch.no_grad():
        close(layer(x=own.float()), expected[mine(8)], atol=1e-5, rtol=0)


def test_several_forward_calls_before_one_backward():
    x, w = leaf(8, 2), leaf(2, 2, seed=1)
    layer = spmx.torch.Module(LAYER, {"adj": ADJ})
    for _ in range(2):
        ours, theirs = rows_of(x), x
        for _ in range(3):
            ours, theirs = layer(x=ours, w=w), torch.tanh(DENSE_ADJ @ theirs @ w)
            with torch.no_grad():
                layer(x=ours * 2, w=w)
        [expected] = torch.autograd.grad(theirs.square().sum(), w)
        for again in True, False:
            close(torch.autograd.grad(ours.square().sum(), w, retain_graph=again)[0], expected)


def test_calls_whose_graphs_are_freed_leave_nothing_behind():
    layer, w, kept = spmx.torch.Module(LAYER, {"adj": ADJ}), leaf(2, 2), []
    for step in range(20):
        loss = layer(x=rows_of(leaf(8, 2)), w=w).sum()
        if step % 2:
            loss.backward()
            kept.append(loss)
        elif RANK == step % 3:
            held = loss  # noqa: F841
    assert len(layer._program.executables[0].instances) <= 2 + SIZE


def test_backward_sees_the_random_values_and_variables_of_its_call():
    text = (
        "input x: f64[40]\nvar scale: f64[40] = 1\nupdate scale += 1\ny = dropout(x, 0.5) * scale\noutput y"
    )
    layer, x = spmx.torch.Module(text), torch.ones(40, dtype=torch.float64, requires_grad=True)
    outputs = [layer(x=x), layer(x=x)]
    layer(x=x.detach())
    assert [y.max().item() for y in outputs] == [2, 4] and not torch.equal(outputs[0] > 0, outputs[1] > 0)
    for y in outputs:
        close(torch.autograd.grad(y.sum(), x)[0], y)
    assert np.asarray(layer.variables["scale"])[0] == 4


def test_other_inputs_come_to_need_gradients():
    layer = spmx.torch.Module(
        "input a: f32[n]\ninput b: f32[n]\nvar calls: i64[]\nupdate calls += 1\n"
        "y = a * b\nbest = argmax(y)\noutput y, best"
    )
    for a_needs, b_needs in (False, False), (True, False), (False, True), (True, True):
        a, b = (
            torch.tensor([1.0, 2], requires_grad=a_needs),
            torch.tensor([3.0, 4], requires_grad=b_needs).double(),
        )
        y, best = layer(a=a, b=b)
        assert best.item() == 1 and not best.requires_grad and y.requires_grad == (a_needs or b_needs)
        for x, other in (a, b), (b, a):
            if x.requires_grad:
                close(torch.autograd.grad(y.sum(), x, retain_graph=True)[0], other.to(x.dtype))
    assert int(layer.variables["calls"]) == 4


@pytest.mark.parametrize("layout", ["", "on [x, _]"])
def test_sparse_inputs_and_outputs(layout):
    layer = spmx.torch.Module(
        f"input a: sparse f64[n, n] {layout}\ninput v: f64[1, n]\ny = a * a * v {layout}\noutput y"
    )
    part, target, v = mine(8) if layout else slice(None), torch.tensor(normal(8, 8)), leaf(1, 8)
    a = DENSE_ADJ[part].to_sparse().requires_grad_()
    y = layer(a=a, v=v)
    close(y.to_dense(), (DENSE_ADJ**2 * v)[part])
    (y.to_dense() * target[part]).sum().backward()
    close(a.grad.to_dense(), (2 * DENSE_ADJ * v * target)[part])
    close(v.grad, (DENSE_ADJ**2 * target).sum(0, keepdim=True))


def test_half_precision():
    x = torch.tensor([1.5, -2], dtype=torch.bfloat16, requires_grad=True)
    y = spmx.torch.Module('input x: bf16[2]\ny = cast(cast(x, "f32") * 3, "f16")\noutput y')(x=x)
    y.backward(torch.tensor([1, 2], dtype=torch.float16))
    assert (y.dtype, y.tolist(), x.grad.tolist()) == (torch.float16, [4.5, -6], [3, 6])


def test_an_input_that_changes_before_the_backward_pass():
    layer, a, buffer = (
        spmx.torch.Module("input a: f64[2]\ninput b: f64[2]\ny = a * b\noutput y"),
        leaf(2),
        np.ones(2),
    )
    y = layer(a=a, b=buffer)
    buffer[:] = 5
    assert torch.autograd.grad(y.sum(), a)[0].tolist() == [1, 1]
    y = layer(a=a, b=(b := torch.ones(2, dtype=torch.float64)))
    b += 1
    with refused("modified by an inplace operation"):
        y.sum().backward()


def test_a_default_that_changes_before_the_backward_pass():
    a, buffer = leaf(2), np.ones(2)
    layer = spmx.torch.Module("input a: f64[2]\ninput b: f64[2]\ny = a * b\noutput y", {"b": buffer})
    first = layer(a=a)
    buffer[:] = 5
    second = layer(a=a)
    assert [torch.autograd.grad(y.sum(), a)[0].tolist() for y in (first, second)] == [[1, 1], [5, 5]]


@several_ranks
def test_ranks_may_not_use_a_whole_output_differently():
    y = spmx.torch.Module("input a: f64[3]\ny = a * 2\noutput y")(a=leaf(3))
    with refused("the gradient of the output y: .*differs between ranks"):
        y[WORLD.rank].backward()


def test_activation_checkpointing():
    layer, w = spmx.torch.Module(LAYER, {"adj": ADJ}), leaf(2, 2)

    def twice(w):
        return layer(x=layer(x=rows_of(leaf(8, 2)), w=w), w=w).sum()

    checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
    close(*(torch.autograd.grad(loss, w) for loss in (checkpoint(twice, w, use_reentrant=False), twice(w))))
