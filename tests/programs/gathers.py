"""NumPy's forms of the ops that gather rows, and a check of expressions under random layouts."""

import os
import subprocess

import numpy as np
import scipy.sparse
from job import BUILD, JobTest

# The ranks, the mesh and the exchange strategy. SPMX_TEST_ROUNDS tries each with more layouts.
JOBS = [(1, "x=1", "auto"), (3, "x=3", "push"), (4, "x=2, y=2", "auto")]
ROUNDS = int(os.environ.get("SPMX_TEST_ROUNDS", "1"))


def take(x, ids, axis=0):
    """Id -1 names a slice of zeros that is put after the last."""
    return np.take(np.insert(x, x.shape[axis], np.zeros((), x.dtype), axis), ids, axis)


def embedding_bag(table, ids, weights=1.0, combiner="mean"):
    rows, weights = take(table, ids), ((ids >= 0) * weights)[..., None]
    if combiner == "max":
        return np.where(weights.any(-2), np.where(weights, rows, -np.inf).max(-2), 0)
    divisors = {"sum": 1, "mean": weights.sum(-2), "sqrtn": np.sqrt((weights**2).sum(-2))}[combiner]
    return (weights * rows).sum(-2) / np.where(divisors == 0, np.inf, divisors)


def scatter_add(x, ids, rows):
    x = np.insert(x, len(x), 0, 0)
    np.add.at(x, ids, rows)
    return x[:-1]


def matmul(a, b, transpose_a=False, transpose_b=False):
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def aggregate(a, b, reduce="sum", combine="mul", empty=0, sparse=False):
    """The zeros of `a`, and of a sparse `b`, are absent. One that a difference has moved is too."""
    a, columns = a[..., None], b.reshape(len(b), -1)
    terms = {"mul": a * columns, "add": a + columns, "second": columns + np.zeros_like(a, b.dtype)}[combine]
    stored = (abs(a) > 1e-5) & ~(sparse & (abs(columns) < 1e-5))
    return getattr(np.ma.array(terms, mask=~stored), reduce)(1).filled(empty).reshape(len(a), *b.shape[1:])


NUMPY = {op.__name__: op for op in (take, embedding_bag, scatter_add, matmul, aggregate)} | {
    "embedding_lookup": take,
    "sampled_matmul": lambda mask, *factors, **flags: mask * matmul(*factors, **flags),
    "to_dense": lambda x: x,
    "transpose": np.transpose,
    "tanh": np.tanh,
    "reduce_sum": np.sum,
    "true": True,
}


def evaluate(expression, values):
    return eval(expression, NUMPY | values)


def slopes(loss, values, name, step=1e-6):
    """The central differences of an expression by one of its values."""
    x, found = values[name], np.zeros_like(values[name])
    for place in np.ndindex(x.shape):
        move = np.zeros_like(x)
        move[place] = step
        found[place] = evaluate(loss, values | {name: x + move}) - evaluate(loss, values | {name: x - move})
    return found / (2 * step)


class GatherTest(JobTest):
    def reals(self, **shapes):
        return {name: self.random.normal(size=shape) for name, shape in shapes.items()}

    def matrices(self, **shapes):
        """Half of their elements are zero, and all in the second row."""
        values = {name: x * (self.random.random(x.shape) < 0.5) for name, x in self.reals(**shapes).items()}
        for x in values.values():
            x[..., 1, :] = 0
        return values

    def layout(self, mesh, rank):
        cuts = [[] for _ in range(rank + 1)]
        for axis in self.random.permutation([part.strip()[0] for part in mesh.split(",")]):
            cuts[self.random.integers(rank + 1)].append(axis)
        text = ", ".join(".".join(axes) or "_" for axes in cuts[:rank])
        return f" on [{text}]" if rank and self.random.random() < 0.85 else ""

    def declare(self, mesh, name, value, sparse, role=None):
        with open(self.folder / f"{name}.npz", "wb") as file:
            if sparse and value.dtype.kind == "i" and value.ndim == 2:
                scipy.sparse.save_npz(
                    file, scipy.sparse.coo_matrix((value[value >= 0], np.nonzero(value >= 0)), value.shape)
                )
            else:
                np.savez(file, value)
        dtype = "str" if value.dtype.kind == "U" else f"{value.dtype.kind}{8 * value.itemsize}"
        role = role or self.random.choice(["const", "input"])
        return f"{role} {name}: {'sparse ' * sparse}{dtype}{list(value.shape)}{self.layout(mesh, value.ndim)}"

    def explain(self, program, arguments):
        (self.folder / "p.spmx").write_text(program)
        command = [BUILD / "spmx", "explain", "p.spmx", *arguments.split()]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def jobs(self):
        return JOBS + (JOBS[1:] + [(4, "x=2, y=2", "push"), (4, "x=4", "pull")]) * (ROUNDS - 1)

    def check(self, values, cases, sparse=(), tolerance=1e-6):
        """Each case is an expression and its value. Those in `sparse` store their non-zeros, or ids."""
        arguments = [f"{name}={name}.npz" for name in values]
        arguments += [f"-o out{i}=out{i}.npy" for i in range(len(cases))]
        for ranks, mesh, exchange in self.jobs():
            head = [f"mesh {mesh}"] + [
                self.declare(mesh, name, x, name in sparse) for name, x in values.items()
            ]
            lines = [f"out{i} = {text}\noutput out{i}" for i, (text, _) in enumerate(cases)]
            with self.subTest(head, exchange=exchange):
                self.spmx(
                    ranks, "\n".join(head + lines), f"{' '.join(arguments)} --exchange {exchange} --steps 2"
                )
                for i, (text, expected) in enumerate(cases):
                    got = self.array(f"out{i}.npy")
                    self.assertEqual(got.shape, np.shape(expected), text)
                    if got.dtype.kind in "SU":
                        np.testing.assert_array_equal(got.astype("U"), expected, text)
                    else:
                        np.testing.assert_allclose(got, expected, tolerance, tolerance, err_msg=text)

    def gradients(self, texts, known, names, sparse=()):
        """The cases of each expression's gradient by each of `names` that it has."""
        cases = []
        for text in texts:
            loss = f"reduce_sum(tanh({text}))"
            for name in set(names) & set(compile(text, "", "eval").co_names):
                stored = known[name] != 0 if name in sparse else 1
                cases.append((f"to_dense(grad({loss}, {name}))", slopes(loss, known, name) * stored))
        return sorted(cases, key=lambda case: case[0])
