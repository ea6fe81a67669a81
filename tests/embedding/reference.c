#include "tests/embedding/reference.h"

#include <math.h>

static double divisor(const reference_bags *bags, int64_t sample) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < bags->count; i++)
        if (bags->sample[i] == sample && bags->id[i] >= 0) {
            sum += bags->weight[i];
            squares += bags->weight[i] * bags->weight[i];
        }
    return bags->combiner == REFERENCE_SUM ? 1 : bags->combiner == REFERENCE_MEAN ? sum : sqrt(squares);
}

void reference_forward(const reference_table *table, const reference_bags *bags, double *activations) {
    for (int64_t at = 0; at < bags->samples * table->width; at++)
        activations[at] = 0;
    for (int64_t i = 0; i < bags->count; i++) {
        double by = divisor(bags, bags->sample[i]);
        for (int64_t c = 0; bags->id[i] >= 0 && by != 0 && c < table->width; c++)
            activations[bags->sample[i] * table->width + c] +=
                bags->weight[i] * table->weights[bags->id[i] * table->width + c] / by;
    }
}

void reference_backward(reference_table *table, const reference_bags *bags, const double *gradients) {
    for (int64_t i = 0; i < bags->count; i++) {
        double by = divisor(bags, bags->sample[i]);
        if (bags->id[i] < 0 || by == 0)
            continue;
        table->touched[bags->id[i]] = true;
        for (int64_t c = 0; c < table->width; c++)
            table->gradient[bags->id[i] * table->width + c] +=
                bags->weight[i] * gradients[bags->sample[i] * table->width + c] / by;
    }
}

static double direction(reference_table *t, int64_t row, int64_t at) {
    double g = t->gradient[at];
    switch (t->optimizer) {
    case REFERENCE_ADAGRAD:
        t->first[at] += g * g;
        return g / (sqrt(t->first[at]) + t->epsilon);
    case REFERENCE_ROWWISE:
        return g / (sqrt(t->first[row]) + t->epsilon);
    case REFERENCE_ADAM:
        t->first[at] += (1 - t->beta1) * (g - t->first[at]);
        t->second[at] += (1 - t->beta2) * (g * g - t->second[at]);
        return t->first[at] / (1 - pow(t->beta1, (double)t->step)) *
               sqrt(1 - pow(t->beta2, (double)t->step)) / (sqrt(t->second[at]) + t->epsilon);
    default:
        return g;
    }
}

void reference_step(reference_table *table, double rate) {
    table->step++;
    for (int64_t row = 0; row < table->rows; table->touched[row++] = false) {
        int64_t first = row * table->width, end = table->touched[row] ? first + table->width : first;
        for (int64_t at = first; table->optimizer == REFERENCE_ROWWISE && at < end; at++)
            table->first[row] += table->gradient[at] * table->gradient[at] / (double)table->width;
        for (int64_t at = first; at < end; at++) {
            table->weights[at] -= rate * direction(table, row, at);
            table->gradient[at] = 0;
        }
    }
}
