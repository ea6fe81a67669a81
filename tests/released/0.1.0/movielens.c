/* Trains a rating model with the embedding engine:
 *
 *     rating = mean + the user's bias + the movie's bias + the user's factors . the movie's factors
 *
 *     mpirun -n 4 movielens [ratings.csv] [--epochs 20] [--factors 32] [--seed 1] [--checkpoint DIR]
 *
 * The file is as MovieLens gives it; without one, ratings are made up. A tenth is held out. With --factors 0
 * the model has biases alone. Which step a rating falls in depends on its line, not on the rank that read it,
 * so any number of ranks trains the same model. */
#include <spmx/embedding.h>

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USER_BIAS, MOVIE_BIAS, USER_FACTORS, MOVIE_FACTORS, TABLES };
enum { BATCH = 1024 /* over all ranks, on average */ };
static const float bias_decay = 0.05F, factor_decay = 0.1F;

static struct {
    const char *file, *folder;
    int64_t epochs, factors, seed;
} settings = {.epochs = 20, .factors = 32, .seed = 1};

static spmx_context *context;
static bool leads;

/* For collective calls, which fail on all ranks or on none. */
static void check(spmx_status status) {
    if (status == SPMX_OK)
        return;
    if (leads)
        fprintf(stderr, "movielens: %s\n", spmx_error_message());
    MPI_Finalize();
    exit(1);
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    if (!memory) {
        fputs("movielens: not enough memory\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return memory;
}

/* A random number below `limit`, which depends on nothing but the arguments and the seed. */
static int64_t draw(int64_t purpose, int64_t index, int64_t limit) {
    uint64_t bits = (uint64_t)settings.seed, words[] = {(uint64_t)purpose, (uint64_t)index, 0};
    for (int i = 0; i < 3; i++)
        bits = ((bits ^ bits >> 32) + words[i] + 1) * 0x9e3779b97f4a7c15;
    return (int64_t)((bits >> 16) % (uint64_t)limit);
}

/* This rank's share of the file. */
typedef struct ratings {
    spmx_tensor *pair_tensor, *star_tensor;
    int64_t count, first, total, users, movies;
    int64_t (*pairs)[2];
    float *stars;
    double mean;
} ratings;

static bool is_held_out(const ratings *r, int64_t i) {
    return draw(-1, r->first + i, 10) == 0;
}

static spmx_tensor *load_columns(const char *names, const char *made_up, spmx_type type) {
    spmx_tensor_options by_rows = {.struct_size = sizeof by_rows, .layout = type.rank == 2 ? "x,_" : "x"};
    spmx_tensor *tensor = NULL;
    char source[4200];
    snprintf(source, sizeof source, "%s:%s", settings.file ? settings.file : "", names);
    type.shape[0] = settings.file ? -1 : 4000;
    check(spmx_tensor_load(context, settings.file ? source : made_up, &type, &by_rows, &tensor));
    return tensor;
}

static ratings load_ratings(void) {
    ratings r = {.pair_tensor = load_columns("userId,movieId", "random:high=50",
                                             (spmx_type){SPMX_I64, false, 2, {0, 2}}),
                 .star_tensor = load_columns("rating", "random:seed=1,low=2,high=3",
                                             (spmx_type){SPMX_F32, false, 1, {0}})};
    const spmx_block *block = spmx_tensor_block(r.star_tensor);
    r.count = block->count;
    r.first = block->offset[0];
    r.total = spmx_tensor_type(r.star_tensor)->shape[0];
    r.stars = block->values;
    r.pairs = spmx_tensor_block(r.pair_tensor)->values;
    int64_t highest[2] = {0};
    double sums[2] = {0};
    for (int64_t i = 0; i < r.count; i++) {
        if (!settings.file)
            r.stars[i] += (float)(r.pairs[i][0] % 2 + (r.pairs[i][0] + r.pairs[i][1]) % 2);
        for (int side = 0; side < 2; side++)
            highest[side] = r.pairs[i][side] > highest[side] ? r.pairs[i][side] : highest[side];
        sums[0] += is_held_out(&r, i) ? 0 : r.stars[i];
        sums[1] += !is_held_out(&r, i);
    }
    MPI_Allreduce(MPI_IN_PLACE, highest, 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (sums[1] == 0 || sums[1] == (double)r.total || !isfinite(sums[0]))
        check(spmx_fail(SPMX_INVALID, "%s: too few ratings to hold some out, or one is no number",
                        settings.file));
    r.users = highest[0] + (highest[0] < INT64_MAX);
    r.movies = highest[1] + (highest[1] < INT64_MAX);
    r.mean = sums[0] / sums[1];
    return r;
}

typedef struct model {
    spmx_embedding *engine;
    spmx_embedding_batch_state *state;
    int features;
} model;

static model make_model(const ratings *r) {
    static const char *const names[] = {"user_bias", "movie_bias", "user_factors", "movie_factors"};
    static const char *const starts[] = {"fill:0", "fill:0", "random:seed=1,low=-0.05,high=0.05",
                                         "random:seed=2,low=-0.05,high=0.05"};
    spmx_embedding_table tables[TABLES];
    for (int t = 0; t < TABLES; t++)
        tables[t] = (spmx_embedding_table){.struct_size = sizeof *tables,
                                           .name = names[t],
                                           .rows = t % 2 ? r->movies : r->users,
                                           .width = t < USER_FACTORS ? 1 : settings.factors,
                                           .initializer = starts[t],
                                           .optimizer = SPMX_OPTIMIZER_ADAGRAD,
                                           .learning_rate = 0.1,
                                           .initial_accumulator = 1,
                                           .expected_ids = BATCH / spmx_context_size(context) + 1};
    model m = {.features = settings.factors ? TABLES : USER_FACTORS};
    spmx_embedding_options options = {
        .struct_size = sizeof options, .tables = tables, .table_count = m.features};
    spmx_combiner sums[TABLES] = {SPMX_COMBINE_SUM};
    check(spmx_embedding_create(context, &options, &m.engine));
    check(spmx_embedding_initialize(m.engine));
    check(spmx_context_agree(context, spmx_embedding_batch_state_create(sums, m.features, &m.state)));
    return m;
}

/* Some of this rank's ratings, step by step: step s has those from start[s] up to start[s + 1]. */
typedef struct pass {
    bool training;
    int64_t steps, *start, *users, *movies;
    float *stars;
} pass;

static pass deal(const ratings *r, int64_t epoch, bool training) {
    pass p = {training,
              r->total * (training ? 9 : 1) / 10 / BATCH + 1,
              NULL,
              allocate(r->count, sizeof(int64_t)),
              allocate(r->count, sizeof(int64_t)),
              allocate(r->count, sizeof(float))};
    p.start = allocate(p.steps + 2, sizeof(int64_t));
    for (int64_t i = 0; i < r->count; i++)
        p.start[draw(epoch, r->first + i, p.steps) + 2] += is_held_out(r, i) != training;
    for (int64_t s = 2; s <= p.steps; s++)
        p.start[s] += p.start[s - 1];
    for (int64_t i = 0; i < r->count; i++)
        if (is_held_out(r, i) != training) {
            int64_t place = p.start[draw(epoch, r->first + i, p.steps) + 1]++;
            p.users[place] = r->pairs[i][0];
            p.movies[place] = r->pairs[i][1];
            p.stars[place] = r->stars[i];
        }
    return p;
}

static void enqueue(const model *m, const pass *p, int64_t step) {
    int64_t first = p->start[step], samples = p->start[step + 1] - first;
    spmx_embedding_array users = {SPMX_I64, samples, p->users + first},
                         movies = {SPMX_I64, samples, p->movies + first};
    spmx_embedding_array ids[TABLES] = {users, movies, users, movies};
    spmx_embedding_batch batch = {.struct_size = sizeof batch,
                                  .state = m->state,
                                  .samples = samples,
                                  .embedding_indices = {ids, m->features},
                                  .inference = !p->training};
    check(spmx_embedding_enqueue(m->engine, &batch));
}

/* The dense model. Turns one sample's activations into their gradients, and returns its error. */
static float learn(float *const *rows, int64_t sample, float target) {
    float *user = rows[USER_FACTORS] + sample * settings.factors,
          *movie = rows[MOVIE_FACTORS] + sample * settings.factors;
    float error = rows[USER_BIAS][sample] + rows[MOVIE_BIAS][sample] - target;
    for (int64_t k = 0; k < settings.factors; k++)
        error += user[k] * movie[k];
    for (int t = USER_BIAS; t <= MOVIE_BIAS; t++)
        rows[t][sample] = error + bias_decay * rows[t][sample];
    for (int64_t k = 0; k < settings.factors; k++) {
        float old = user[k];
        user[k] = error * movie[k] + factor_decay * old;
        movie[k] = error * old + factor_decay * movie[k];
    }
    return error;
}

/* Returns the root of the mean squared error. */
static double run_pass(const model *m, const ratings *r, int64_t epoch, bool training) {
    pass p = deal(r, epoch, training);
    double sums[2] = {0, (double)p.start[p.steps]};
    enqueue(m, &p, 0);
    for (int64_t step = 0; step < p.steps; step++) {
        int64_t first = p.start[step], samples = p.start[step + 1] - first;
        float *rows[TABLES];
        for (int t = 0; t < TABLES; t++)
            rows[t] = allocate(samples * (t < USER_FACTORS ? 1 : settings.factors), sizeof(float));
        if (step + 1 < p.steps)
            enqueue(m, &p, step + 1); /* Its ids travel during this step. */
        check(spmx_embedding_receive(m->engine, samples, (void *const *)rows, m->features));
        for (int64_t i = 0; i < samples; i++)
            sums[0] += pow(learn(rows, i, p.stars[first + i] - (float)r->mean), 2);
        if (training)
            check(spmx_embedding_send_gradients(m->engine, samples, (const void *const *)rows, m->features,
                                                NULL));
        for (int t = 0; t < TABLES; t++)
            free(rows[t]);
    }
    free(p.start), free(p.users), free(p.movies), free(p.stars);
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sqrt(sums[0] / sums[1]);
}

/* The caller's own state goes into the checkpoint as variables. Here that is what decides the held-out tenth,
 * which a model must not have been trained on. */
static spmx_checkpoint *resume(const model *m, const ratings *r, int64_t *epoch) {
    int64_t split[] = {settings.seed, r->total};
    spmx_tensor_options everywhere = {.struct_size = sizeof everywhere, .layout = "_"};
    spmx_tensor *given = NULL, *saved = NULL;
    spmx_variable *variable = NULL;
    spmx_checkpoint *checkpoint = NULL;
    check(spmx_tensor_from_dense(context, &(spmx_type){SPMX_I64, false, 1, {2}}, 2, split, &everywhere,
                                 &given));
    check(spmx_variable_create(given, &variable));
    check(spmx_checkpoint_open(context, settings.folder, &checkpoint));
    check(spmx_checkpoint_track(checkpoint, "split", variable));
    check(spmx_embedding_track(m->engine, checkpoint));
    check(spmx_checkpoint_resume(checkpoint, epoch));
    check(spmx_variable_read(variable, &saved));
    if (memcmp(spmx_tensor_block(saved)->values, split, sizeof split) != 0)
        check(spmx_fail(SPMX_INVALID, "checkpoint %s is of another seed or other ratings", settings.folder));
    if (leads && *epoch)
        printf("resuming after epoch %lld\n", (long long)*epoch);
    spmx_tensor_release(given);
    spmx_tensor_release(saved);
    spmx_variable_release(variable);
    return checkpoint;
}

static bool read_settings(int argc, char **argv) {
    static const struct option options[] = {{"epochs", 1, NULL, 0},
                                            {"factors", 1, NULL, 1},
                                            {"seed", 1, NULL, 2},
                                            {"checkpoint", 1, NULL, 3},
                                            {0}};
    int64_t *numbers[] = {&settings.epochs, &settings.factors, &settings.seed};
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (code == 3)
            settings.folder = optarg;
        else if (code > 3 || (*numbers[code] = strtoll(optarg, &end, 10)) < 0 || *end || end == optarg)
            return false;
    }
    settings.file = argv[optind];
    return argc - optind <= 1;
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    leads = rank == 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!read_settings(argc, argv))
        check(spmx_fail(
            SPMX_INVALID,
            "usage: movielens [ratings.csv] [--epochs N] [--factors N] [--seed N] [--checkpoint DIR]"));
    check(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    ratings r = load_ratings();
    model m = make_model(&r);
    int64_t epoch = 0;
    spmx_checkpoint *checkpoint = settings.folder ? resume(&m, &r, &epoch) : NULL;
    for (; epoch < settings.epochs; epoch++) {
        double training = run_pass(&m, &r, epoch, true), held_out = run_pass(&m, &r, 0, false);
        if (checkpoint)
            check(spmx_checkpoint_save(checkpoint, epoch + 1));
        if (leads)
            printf("epoch %lld of %lld: training %.4f, held out %.4f\n", (long long)epoch + 1,
                   (long long)settings.epochs, training, held_out);
    }
    double error = run_pass(&m, &r, 0, false);
    if (leads)
        printf("RMSE on the held-out tenth of %lld ratings: %.4f\n", (long long)r.total, error);
    spmx_checkpoint_close(checkpoint);
    spmx_embedding_batch_state_destroy(m.state);
    spmx_embedding_destroy(m.engine);
    spmx_tensor_release(r.pair_tensor);
    spmx_tensor_release(r.star_tensor);
    spmx_context_destroy(context);
    MPI_Finalize();
    return 0;
}
