"""TensorFlow. A graph holds many repetitions of the work, which its inline executor runs in one call."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ..data import Array
from ..timing import Method

v1 = tf.compat.v1


def configuration() -> Any:
    """Without the optimisers, which would merge the repetitions. oneDNN's kernels are still put in."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def method(work: Callable[..., Any], *operands: Array) -> Method:
    graph = tf.Graph()
    session = v1.Session(graph=graph, config=configuration())
    with graph.as_default():
        feeds = [v1.placeholder(tf.as_dtype(x.dtype), x.shape) for x in operands]
        variables = [tf.Variable(feed) for feed in feeds]
        session.run([x.initializer for x in variables], dict(zip(feeds, operands, strict=True)))
        values = [x.read_value() for x in variables]
        result = work(*values)

    @functools.cache
    def repeated(times: int) -> Any:
        with graph.as_default():
            last = tf.group(values)
            for _ in range(times):
                with tf.control_dependencies([last]):
                    last = work(*values).op
        return session.make_callable(last)

    return Method(lambda times: repeated(times)(), lambda: session.run(result))


def spmm(a: Array, b: Array) -> Iterator[Method]:
    def product(indices: Any, values: Any, dense: Any) -> Any:
        return tf.sparse.sparse_dense_matmul(tf.SparseTensor(indices, values, a.shape), dense)

    yield method(product, np.stack(a.tocoo().coords, axis=1).astype(np.int64), a.data, b)


def segments_of(ids: Array) -> Array:
    return np.repeat(np.arange(len(ids), dtype=np.int32), ids.shape[1])


def bags(table: Array, ids: Array) -> Iterator[Method]:
    yield method(tf.sparse.segment_sum, table, ids.ravel(), segments_of(ids))


def hashed_bags(table: Array, words: Array) -> Iterator[Method]:
    def work(rows: Any, strings: Any, segments: Any) -> Any:
        return tf.sparse.segment_sum(rows, tf.strings.to_hash_bucket_fast(strings, len(table)), segments)

    yield method(work, table, words.ravel().astype(object), segments_of(words))


def matmul(a: Array, b: Array) -> Iterator[Method]:
    yield method(tf.matmul, a, b)


def scores(a: Array, b: Array) -> Iterator[Method]:
    yield method(functools.partial(tf.einsum, "bh,bsh->bs"), a, b)


def mix(a: Array, b: Array) -> Iterator[Method]:
    yield method(functools.partial(tf.einsum, "bs,bsh->bh"), a, b)


def concat(*parts: Array) -> Iterator[Method]:
    yield method(lambda *values: tf.concat(values, 1), *parts)


def softmax(x: Array) -> Iterator[Method]:
    yield method(tf.nn.softmax, x)


def sigmoid(x: Array) -> Iterator[Method]:
    yield method(tf.sigmoid, x)


def floormod(a: Array, b: Array) -> Iterator[Method]:
    yield method(tf.math.floormod, a, b)


def chain(x: Array, w: Array) -> Iterator[Method]:
    def work(link: Any, weights: Any) -> Any:
        for _ in range(50):
            link = tf.nn.softmax(tf.matmul(link, weights))
        return link

    yield method(work, x, w)
