"""spmx.torch.EmbeddingBags against torch.nn.EmbeddingBag."""

import copy
import functools

import numpy as np
import pytest
from common import IS_LAST, RANK, SIZE, mine, refused

import spmx

torch = pytest.importorskip("torch")
close = functools.partial(torch.testing.assert_close, atol=1e-5, rtol=0)

TABLES, SAMPLES = {"users": (50, 4), "items": (30, 6)}, 12
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adagrad": functools.partial(torch.optim.Adagrad, initial_accumulator_value=0.1),
    "lazy_adam": torch.optim.SparseAdam,
}


def references(bags, mode):
    state = bags.state_dict()
    return [
        torch.nn.EmbeddingBag.from_pretrained(state[f"{name}.weights"], False, mode=mode, sparse=True)
        for name in bags.tables
    ]


def batch(step, part):
    """Ids and offsets for each table, and targets. Some bags are empty, and ids repeat."""
    random = np.random.default_rng(step)
    ids, offsets = [], []
    for rows, _ in TABLES.values():
        bags = [random.integers(rows, size=random.integers(5)) for _ in range(SAMPLES)][part]
        ids.append(torch.tensor([i for bag in bags for i in bag], dtype=torch.int64))
        offsets.append(torch.tensor(np.cumsum([0, *map(len, bags)])[:-1]))
    return ids, offsets, torch.tensor(random.normal(size=(SAMPLES, 10)), dtype=torch.float32)[part]


def loss_of(outputs, targets):
    return (torch.cat(list(outputs), 1) - targets).square().sum() / SAMPLES


def train(bags, steps):
    for step in steps:
        ids, offsets, targets = batch(step, mine(SAMPLES))
        loss_of(bags(ids, offsets), targets).backward()


def assert_same_tables(bags, tables):
    state = bags.state_dict()
    for name, table in zip(bags.tables, tables, strict=True):
        close(state[f"{name}.weights"], table.weight.detach())


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("mode, sharding", [("sum", "rows"), ("mean", "auto"), ("sum", "columns")])
def test_twenty_steps_match_pytorch(optimizer, mode, sharding):
    bags = spmx.torch.EmbeddingBags(
        TABLES, optimizer=optimizer, rate=0.05, combiner=mode, sharding=sharding, initial_accumulator=0.1
    )
    tables = references(bags, mode)
    stepper = OPTIMIZERS[optimizer]([table.weight for table in tables], lr=0.05)
    for step in range(20):
        ids, offsets, targets = batch(step, slice(None))
        stepper.zero_grad()
        loss_of((table(*pair) for table, *pair in zip(tables, ids, offsets, strict=True)), targets).backward()
        stepper.step()
        train(bags, [step])
        if step == 10:
            stepper.param_groups[0]["lr"] = 0.02
            bags.rates = dict.fromkeys(TABLES, 0.02)
    assert_same_tables(bags, tables)


def test_beside_distributed_data_parallel(folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=RANK, world_size=SIZE)
    torch.manual_seed(0)
    bags = spmx.torch.EmbeddingBags({"t": (9, 4)}, rate=0.1, average_gradients=True)
    [table], linear = references(bags, "mean"), torch.nn.Linear(4, 1)
    ours = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(bags, copy.deepcopy(linear)))
    theirs = torch.nn.Sequential(table, linear)
    for ids in torch.randint(9, (20, 6, 3)):
        for model, part in (ours, ids.chunk(SIZE)[RANK]), (theirs, ids):
            model.zero_grad()
            (model(part) - 1).square().mean().backward()
            torch.optim.SGD(model.parameters(), 0.1).step()
    assert_same_tables(bags, [table])
    close(ours.module[1].weight, linear.weight)
    torch.distributed.destroy_process_group()


def test_gradients_come_in_any_order_or_never():
    bags = spmx.torch.EmbeddingBags([(5, 1)], rate=1, combiner="sum", initializer="fill:0")
    outputs = [bags(torch.tensor([row] * (RANK == 0), dtype=torch.int32)) for row in range(5)]
    for _ in range(9):
        assert not bags.eval()(torch.tensor([0, 1])).requires_grad
    (outputs[1] * 2 + outputs[4] * 5 + outputs[3] * 4).sum().backward()
    outputs[0].sum().backward()
    assert bags.state_dict()["0.weights"].ravel().tolist() == [-1, -2, 0, -4, -5]


def test_features_by_name_with_weights_padding_and_strings():
    tables = {"t": spmx.torch.Table(4, 2, dtype="f64"), "words": {"rows": 7, "width": 1, "combiner": "mean"}}
    bags = spmx.torch.EmbeddingBags(
        tables, features={"a": "t", "b": "t", "c": "words"}, combiner="sum", include_last_offset=True
    )
    state = bags.state_dict()
    ids = {"a": np.array([[1, -1], [2, 3]]), "b": torch.tensor([0, 3]), "c": ["x", ""]}
    out = bags(ids, {"b": [0, 0, 2]}, {"b": torch.tensor([2.0, 3.0])})
    t = state["t.weights"]
    close(out["a"], torch.stack([t[1], t[2] + t[3]]))
    close(out["b"], torch.stack([t[0] * 0, 2 * t[0] + 3 * t[3]]))
    bucket = int(spmx.compile("const s: str[1]\ny = hash_bucket(s, 7)\noutput y", {"s": ["x"]})()["y"])
    assert out["c"].ravel().tolist() == [state["words.weights"][bucket].item(), 0]


@pytest.mark.parametrize(
    "options", [{"optimizer": "lazy_adam"}, {"optimizer": "rowwise_adagrad", "dtype": "bf16"}]
)
def test_state_dicts_and_checkpoints_go_on_alike(folder, options):
    first, loaded, resumed = (
        spmx.torch.EmbeddingBags(TABLES, sharding=s, **options) for s in ("rows", "whole", "replicated")
    )
    train(first, range(3))
    first.save(folder, step=3)
    torch.nn.Sequential(loaded).load_state_dict(torch.nn.Sequential(first).state_dict())
    assert resumed.resume(folder) == 3
    for bags in first, loaded, resumed:
        train(bags, [3])
    for bags in loaded, resumed:
        close(bags.state_dict(), first.state_dict())
    state = first.state_dict()
    with refused(r"items.weights has the shape \(30, 6\), not \(3, 6\)"):
        loaded.load_state_dict(
            {**state, "users.weights": torch.zeros(50, 4), "items.weights": torch.zeros(3, 6)}
        )
    close(loaded.state_dict(), state)
    with pytest.raises(RuntimeError, match="Missing key.*users.weights"):
        loaded.load_state_dict({})


@pytest.mark.parametrize(
    "arguments, message",
    [
        (([[50], [0]],), "table users.*50"),
        (([[0.5], [0]],), "cannot hold 0.5"),
        (([[0, 1], [0]],), "feature items has 1 samples"),
        (([[0]],), "1 arrays of ids for 2 features"),
        (([[0], [0]], [[2], [0]]), "offsets"),
        (([[0], [0]], None, [[1, 2], None]), "the weights have the shape"),
        (([[0], [0]], None, [torch.ones(1, requires_grad=True), None]), "no gradient by their weights"),
    ],
)
def test_a_bad_batch_on_one_rank_raises_on_all(arguments, message):
    bags, untouched = spmx.torch.EmbeddingBags(TABLES), spmx.torch.EmbeddingBags(TABLES)
    with refused(message):
        bags(*(arguments if IS_LAST else ([[0], [0]],)))
    train(bags, [0])
    train(untouched, [0])
    close(bags.state_dict(), untouched.state_dict())
    bags.close()
    with refused("closed"):
        train(bags, [0])


def test_wrong_tables_are_refused():
    for options, message in (
        ({"optimizer": "adam"}, "optimizer is one of"),
        ({"features": ["u"]}, "no table named 'u'"),
        ({"lr": 1}, "lr"),
        ({"memory_budget": 8}, "not enough memory"),
    ):
        with refused(message):
            spmx.torch.EmbeddingBags(TABLES, **options)


def test_a_buffer_of_any_type_may_be_refilled_before_the_backward_pass():
    bags = spmx.torch.EmbeddingBags([(3, 1)], initializer="fill:0", rate=1.0, combiner="sum")
    ids, weights = np.array([0]), np.ones(1, np.float32)
    first = bags([memoryview(ids)], weights=[memoryview(weights)])[0]
    ids[0], weights[0] = 1, 2
    second = bags([memoryview(ids)], weights=[memoryview(weights)])[0]
    (first + second).sum().backward()
    assert bags.state_dict()["0.weights"].ravel().tolist() == [-spmx.size(), -2 * spmx.size(), 0]
