#!/usr/bin/python3 -B
"""What passes between ranks, as a wrapper around MPI counts it."""

import unittest

import numpy as np
from job import BUILD, JobTest

WRAPPED = ["env", f"LD_PRELOAD={BUILD}/tests/programs/.libs/pmpi.so"]


class TrafficTest(JobTest):
    def step(self, ranks, program, arguments):
        """Each rank's counts for one step: how much more a job of three steps sends than a job of two."""
        totals = []
        for steps in (2, 3):
            self.spmx(ranks, program, f"{arguments} --steps {steps}", wrapper=WRAPPED)
            totals.append([self.json(f"traffic-{rank}.json") for rank in range(ranks)])
        return [{key: two[key] - one[key] for key in one} for one, two in zip(*totals, strict=True)]

    def test_stats_count_every_byte(self):
        program = """mesh x=2, y=2
            const fixed: sparse f32[n, n] on [x.y, _]
            input changing: sparse f32[n, n] on [y, x]
            input b: f32[n, 8] on [x.y, _]
            input ids: i64[50, 4] on [x, _]
            var table: f32[n, 8] on [y.x, _]
            product = fixed @ (changing @ b) on [_, x]
            square = changing @ fixed + transpose(changing)
            bags = embedding_bag(table, ids)
            update table = scatter_add(table, reduce_max(ids, axis=1), bags + reduce_sum(product, axis=0))
            output product, square"""
        sources = "fixed=rmat: changing=random:density=0.01 b=random: ids=zipf:high=512 --dim n=512"
        self.assertGreater(self.check_stats(4, program, sources)["bytes_exchanged"], 50_000)

    def check_stats(self, ranks, program, sources):
        counts = self.step(ranks, program, sources)
        self.spmx(ranks, program, f"{sources} --steps 2 --stats stats.json")
        stats = self.json("stats.json")
        self.assertEqual(stats["bytes_exchanged"], sum(rank["bytes"] for rank in counts))
        self.assertEqual(stats["most_messages"], max(rank["all_messages"] for rank in counts))
        return stats

    def test_sums_and_sizes_do_not_go_to_every_rank(self):
        """Each rank looks up one row that the next has, and the rows are summed."""
        ranks = 9
        program = """const table: f32[9, 4] on [x, _]
            input ids: i64[9] on [x]
            total = reduce_sum(embedding_lookup(table, ids))
            output total"""
        np.save(self.folder / "ids.npy", np.roll(np.arange(ranks), -1))
        stats = self.check_stats(ranks, program, "table=random: ids=ids.npy")
        # A notice, a request and a row; a barrier and three agreements; and two hops among three ranks.
        self.assertLessEqual(stats["most_messages"], 3 + 4 * 4 + 2 * 2)

    def test_reductions_and_gathers_go_by_hops(self):
        program = """input a: f64[40, 30] on [x, _]
            total = reduce_sum(a)
            sums = reduce_sum(a, axis=0) on [x]
            most = reduce_max(a, axis=0) on [_]
            place = argmax(a, axis=0)
            whole = relu(a) on [_, _]
            output total, sums, most, place, whole"""
        a = self.random.normal(size=(40, 30))
        a[17, 3] = np.nan
        np.save(self.folder / "a.npy", a)
        wanted = {"total": a.sum(), "sums": a.sum(0), "most": a.max(0), "place": a.argmax(0)}
        wanted["whole"] = np.maximum(a, 0)
        outputs = " ".join(f"-o {name}={name}.npy" for name in wanted)
        self.spmx(10, program, f"a=a.npy {outputs}")
        for name, values in wanted.items():
            np.testing.assert_allclose(self.array(f"{name}.npy"), values, atol=1e-12, err_msg=name)

    def lookups(self, tables):
        program, sources = "", ""
        for t in range(tables):
            program += f"const table{t}: f32[{5000 + 100 * t}, 16] on [x, _]\n"
            program += f"input ids{t}: i64[96, 3] on [x, _]\n"
            sources += f" table{t}=random:seed={t} ids{t}=random:seed={t},high=5000"
        bags = ", ".join(f"embedding_bag(table{t}, ids{t})" for t in range(tables))
        return self.step(3, f"{program}y = concat({bags}, axis=1) on [x, _]\noutput y", sources)

    def test_26_tables_take_the_rounds_of_one(self):
        for one, many in zip(self.lookups(1), self.lookups(26), strict=True):
            self.assertGreater(many["message_bytes"], 10 * one["message_bytes"])
            self.assertEqual((many["rounds"], many["messages"]), (one["rounds"], one["messages"]))

    def test_a_product_on_two_axes_moves_none_of_the_matrix(self):
        """With ten times the entries, still only the partial sums travel: each row of y twice at most."""
        program = """mesh x=2, y=2
            input a: sparse f32[600, 600] on [x, y]
            input b: f32[600, 4] on [y, _]
            y = a @ b
            output y"""
        light, heavy = (
            sum(rank["bytes"] for rank in self.step(4, program, f"a=random:density={density} b=random:"))
            for density in (0.08, 0.8)
        )
        self.assertEqual(light, heavy)
        self.assertIn(heavy, range(600 * 4 * 4, 2 * 600 * 4 * 4 + 1000))

    def test_a_stencil_talks_to_its_neighbours_only(self):
        program = """const a: sparse f32[n, n] on [x, _]
            input b: f32[n, 2] on [x, _]
            y = a @ b on [x, _]
            output y"""
        side = 24
        few, many = (
            self.step(ranks, program, f"a=stencil: b=random: --dim n={side**3}") for ranks in (3, 12)
        )
        self.assertEqual((few[1]["messages"], few[1]["message_bytes"]), (2, 2 * side**2 * 2 * 4))
        for inner in many[1:-1]:
            # Only the agreement grows, from 2 messages to 4.
            self.assertEqual(inner, few[1] | {"all_messages": few[1]["all_messages"] + 2})


if __name__ == "__main__":
    unittest.main()
