/* rmat:seed=0,degree=16,shuffle=true. Each draw halves the matrix again and again, by Graph500's odds. */
#include "io/generators/generator.h"

#include <math.h>

enum { SEED, DEGREE, SHUFFLE };

/* Cumulative probabilities, out of 2^16, of the quadrants: upper left, upper right, lower left. The rest is
 * the lower right. */
enum { UPPER_LEFT = 37356, UPPER = 49807, NOT_LOWER_RIGHT = 62259, LEVELS_IN_DRAW = 4 };

typedef struct rmat {
    uint64_t key, shuffle_key;
    double degree;
    bool shuffle;
} rmat;

static spmx_status open_rmat(spmx_source *source) {
    spmx_generator_option parameters[] = {{"seed", "0"}, {"degree", "16"}, {"shuffle", "true"}, {0}};
    SPMX_TRY(spmx_generator_open(source, sizeof(rmat)));
    rmat *graph = source->state;
    if (source->declared->rank != 2 || source->declared->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this makes a matrix of numbers, which the declaration is not");
    source->stored.type.sparse = true;
    SPMX_TRY(spmx_parameters_parse(source, parameters));
    SPMX_TRY(spmx_parameter_seed(&parameters[SEED], "rmat edges", &graph->key));
    SPMX_TRY(spmx_parameter_seed(&parameters[SEED], "rmat shuffle", &graph->shuffle_key));
    SPMX_TRY(spmx_parameter_real(&parameters[DEGREE], &graph->degree));
    if (graph->degree < 0)
        return spmx_fail(SPMX_INVALID, "degree must not be negative");
    return spmx_parameter_flag(&parameters[SHUFFLE], &graph->shuffle);
}

/* Draws in the enclosing powers of two until the edge lies in the matrix, as at least 57 in 100 do. */
static void draw_edge(uint64_t key, const int64_t *shape, int64_t *edge) {
    int row_bits = spmx_bits_below(shape[0]), column_bits = spmx_bits_below(shape[1]);
    int levels = row_bits > column_bits ? row_bits : column_bits;
    uint64_t counter = 0, bits = 0;
    do {
        int64_t row = 0, column = 0;
        for (int level = 0; level < levels; level++) {
            bits = level % LEVELS_IN_DRAW ? bits >> 16 : spmx_draw(key, counter++);
            uint16_t pick = (uint16_t)bits;
            row = 2 * row + (pick >= UPPER);
            column = 2 * column + ((pick >= UPPER_LEFT) ^ (pick >= UPPER) ^ (pick >= NOT_LOWER_RIGHT));
        }
        edge[0] = row >> (levels - row_bits);
        edge[1] = column >> (levels - column_bits);
    } while (edge[0] >= shape[0] || edge[1] >= shape[1]);
}

static double count_draws(const rmat *graph, const spmx_type *type) {
    return type->shape[1] ? round(graph->degree * (double)type->shape[0]) : 0;
}

static spmx_status draw_share(const spmx_source *source, const spmx_type *type, spmx_draws *draws) {
    const rmat *graph = source->state;
    const spmx_mesh *mesh = source->mesh;
    spmx_shuffle shuffles[] = {spmx_shuffle_of(graph->shuffle_key, type->shape[0]),
                               spmx_shuffle_of(graph->shuffle_key, type->shape[1])};
    int64_t total = (int64_t)count_draws(graph, type), end = spmx_share(total, mesh->rank + 1, mesh->size);
    for (int64_t i = spmx_share(total, mesh->rank, mesh->size); i < end; i++) {
        int64_t edge[2];
        draw_edge(spmx_draw(graph->key, (uint64_t)i), type->shape, edge);
        for (int d = 0; d < 2 && graph->shuffle; d++)
            edge[d] = spmx_shuffled(&shuffles[d], edge[d]);
        SPMX_TRY(spmx_draws_add(draws, edge));
        spmx_store_integer(type->dtype, draws->entries.values, draws->entries.count - 1, 1);
    }
    return SPMX_OK;
}

static spmx_status load_rmat(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                             spmx_tensor **tensor) {
    return spmx_generate_sparse(source, draw_share, count_draws(source->state, type), type, layout, tensor);
}

const spmx_format spmx_rmat_format = {.name = "rmat", .open = open_rmat, .load = load_rmat};
