#include "io/checkpoint/checkpoint.h"
#include "spmx/spmx.h"
#include "tests/support/folder.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 3 };
static const char *const names[COUNT] = {"w", "quote\" and \\ and \xc3\xa9", "a/b"};

static void make(uint64_t *seed, const spmx_type *types, int64_t salt, spmx_named_tensor *tensors) {
    spmx_pool pool = {0};
    random_mesh(seed, world);
    for (int i = 0; i < COUNT; i++) {
        spmx_layout layout = random_layout(seed, world, &types[i], &pool);
        tensors[i] = (spmx_named_tensor){names[i], known_tensor(&types[i], &layout, salt + i)};
    }
    spmx_pool_release(&pool);
}

static void check_and_release(spmx_named_tensor *tensors, int64_t salt) {
    for (int i = 0; i < COUNT; i++) {
        assert_true(is_known_tensor(tensors[i].tensor, salt + i));
        spmx_tensor_release(tensors[i].tensor);
    }
}

static spmx_status save(spmx_folder *folder, int64_t step, const spmx_named_tensor *tensors, int count) {
    return spmx_conclude(world, spmx_folder_save(folder, step, tensors, count));
}

static spmx_status restore(spmx_folder *folder, const spmx_named_tensor *tensors, int count) {
    return spmx_conclude(world, spmx_folder_restore(folder, tensors, count));
}

static void test_any_layout_loads_into_any_other(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 25; round++) {
        char path[32];
        snprintf(path, sizeof path, "deep/%d/", round);
        spmx_type types[COUNT] = {random_dense_type(&seed), random_dense_type(&seed),
                                  random_dense_type(&seed)};
        if (round < 2) /* longer than a chunk: in all, and in one row */
            types[0] = (spmx_type){SPMX_F64, false, 2, {round ? 2 : 700, round ? 300000 : 500}};
        spmx_folder writer = {.mesh = world, .path = path}, reader = writer;
        spmx_named_tensor tensors[COUNT];
        make(&seed, types, 10, tensors);
        assert_ok(save(&writer, round, tensors, COUNT));
        check_and_release(tensors, 10);
        make(&seed, types, 20, tensors);
        assert_ok(restore(&reader, tensors, COUNT));
        assert_int_equal(reader.contents.step, round);
        check_and_release(tensors, 10);
        spmx_folder_release(&writer);
        spmx_folder_release(&reader);
    }
}

static const spmx_type small[COUNT] = {
    {SPMX_F32, false, 2, {9, 4}}, {SPMX_U8, false, 1, {2}}, {SPMX_I64, false, 0, {0}}};

static void check_damage(spmx_folder *folder, const char *path, const spmx_named_tensor *tensors) {
    size_t size = 0;
    char *bytes = get_file(path, &size);
    for (size_t at = 0; at < size; at += 1 + size / 12) {
        bytes[at] ^= 1;
        put_file(path, bytes, size);
        assert_fails(restore(folder, tensors, COUNT), strrchr(path, '/') + 1);
        bytes[at] ^= 1;
    }
    put_file(path, bytes, size - 1);
    assert_fails(restore(folder, tensors, COUNT), "damaged");
    assert_true(world->rank != 0 || unlink(path) == 0);
    wait_for_ranks();
    assert_fails(restore(folder, tensors, COUNT), "missing");
    assert_fails(save(folder, 2, tensors, COUNT), "");
    put_file(path, bytes, size);
    free(bytes);
}

static void test_damage_is_refused_and_changes_nothing(void **state) {
    (void)state;
    uint64_t seed = 2;
    spmx_folder writer = {.mesh = world, .path = "c"}, reader = writer;
    spmx_named_tensor tensors[COUNT];
    glob_t files;
    make(&seed, small, 10, tensors);
    assert_ok(save(&writer, 1, tensors, COUNT));
    spmx_folder_release(&writer);
    check_and_release(tensors, 10);
    make(&seed, small, 20, tensors);
    assert_int_equal(glob("c/*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        check_damage(&reader, files.gl_pathv[i], tensors);
    check_and_release(tensors, 20);
    make(&seed, small, 20, tensors);
    assert_ok(restore(&reader, tensors, COUNT));
    check_and_release(tensors, 10);
    globfree(&files);
    spmx_folder_release(&reader);
}

static void test_only_a_job_s_own_checkpoint_is_replaced(void **state) {
    (void)state;
    uint64_t seed = 3;
    spmx_folder first = {.mesh = world, .path = "."}, second = first;
    spmx_named_tensor tensors[COUNT];
    make(&seed, small, 10, tensors);
    put_file("spmx-notes.txt", "mine", 4);
    assert_ok(save(&first, 1, tensors, COUNT));
    int files = count_files(".");
    assert_fails(save(&second, 2, tensors, COUNT), "another job is saving there");
    assert_true(world->rank != 0 || unlink("spmx.lock") == 0);
    assert_fails(save(&second, 2, tensors, COUNT), "holds step 1, which this job has not loaded");
    assert_fails(save(&first, 2, tensors, COUNT - 1), "it holds a/b");
    assert_fails(restore(&second, tensors + 1, COUNT - 1), "it holds w");
    assert_fails(restore(&second, &(spmx_named_tensor){"v", tensors[0].tensor}, 1), "v is not in it");
    assert_fails(restore(&second, &(spmx_named_tensor){"w", tensors[1].tensor}, 1),
                 "w was saved as f32[9, 4], but is now u8[2]");
    assert_ok(restore(&second, tensors, COUNT));
    assert_ok(save(&second, 2, tensors, COUNT));
    assert_fails(save(&first, 3, tensors, COUNT), "another job is saving there");
    assert_int_equal(count_files("."), files);
    spmx_folder_release(&second);
    assert_fails(save(&first, 3, tensors, COUNT), "holds step 2");
    assert_int_equal(count_files("."), files - 1);
    check_and_release(tensors, 10);
    spmx_folder_release(&first);
}

static void test_resuming_leaves_snapshots_alone(void **state) {
    (void)state;
    spmx_context *context = NULL;
    spmx_checkpoint *checkpoint = NULL;
    spmx_variable *variable = NULL;
    spmx_tensor *three = NULL, *before = NULL, *after = NULL;
    int64_t step = -1;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    assert_ok(spmx_tensor_load(context, "fill:3", &small[0], NULL, &three));
    assert_ok(spmx_variable_create(three, &variable));
    assert_ok(spmx_checkpoint_open(context, "c", &checkpoint));
    assert_ok(spmx_checkpoint_track(checkpoint, "w", variable));
    assert_fails(spmx_checkpoint_track(checkpoint, "v", variable),
                 "checkpoint c: cannot track v: w is tracked");
    assert_ok(spmx_checkpoint_resume(checkpoint, &step));
    assert_int_equal(step, 0);
    assert_ok(spmx_checkpoint_save(checkpoint, 7));
    assert_ok(spmx_variable_add(variable, three));
    assert_ok(spmx_variable_read(variable, &before));
    assert_ok(spmx_checkpoint_resume(checkpoint, &step));
    assert_ok(spmx_variable_read(variable, &after));
    assert_int_equal(step, 7);
    for (int64_t i = 0; i < after->block.count; i++)
        assert_true(((float *)before->block.values)[i] == 6 && ((float *)after->block.values)[i] == 3);
    spmx_variable_release(variable);
    spmx_checkpoint_close(checkpoint);
    spmx_tensor_release(three);
    spmx_tensor_release(before);
    spmx_tensor_release(after);
    spmx_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest checkpoints[] = {
        test_in_folder(test_any_layout_loads_into_any_other),
        test_in_folder(test_damage_is_refused_and_changes_nothing),
        test_in_folder(test_only_a_job_s_own_checkpoint_is_replaced),
        test_in_folder(test_resuming_leaves_snapshots_alone),
    };
    return run_on_ranks(checkpoints);
}
