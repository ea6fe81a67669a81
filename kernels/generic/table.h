/* Makes the table spmx_kernels_ISA over the vector header that was included before this one. */
#include "kernels/generic/common.h"
#include "kernels/generic/copy.h"
#include "kernels/generic/modulo.h"

/* In a template, F(name) is this dtype's version of a function. V is a vector of T; S and VI are the signed
 * integer and its vector of the same size, and VU the unsigned one. */
#define F(name) JOIN(name, SUFFIX)
#define LANES ((int64_t)F(lanes))
#define S JOIN(JOIN(int, BITS), _t)
#define VI JOIN(vi, BITS)
#define VU JOIN(vu, BITS)
#define LIBM(name) _Generic((T)0, float : name##f, default : name)

#define DTYPE SPMX_F64
#define SUFFIX _f64
#define T double
#define V vf64
#define BITS 64
#define IS_FLOAT 1
#include "kernels/generic/typed.h"

#define DTYPE SPMX_F32
#define SUFFIX _f32
#define T float
#define V vf32
#define BITS 32
#define IS_FLOAT 1
#include "kernels/generic/typed.h"

#define DTYPE SPMX_I32
#define SUFFIX _i32
#define T uint32_t
#define V vu32
#define BITS 32
#define IS_FLOAT 0
#include "kernels/generic/typed.h"

#define DTYPE SPMX_I64
#define SUFFIX _i64
#define T uint64_t
#define V vu64
#define BITS 64
#define IS_FLOAT 0
#include "kernels/generic/typed.h"

#include "kernels/generic/cast.h"
#include "kernels/generic/quantize.h"

#define FLOATS(name) [SPMX_F32] = name##_f32, [SPMX_F64] = name##_f64
#define INTEGERS(name) [SPMX_I32] = name##_i32, [SPMX_I64] = name##_i64
#define HALVES(name) [SPMX_F16] = name##_f16, [SPMX_BF16] = name##_bf16
#define NUMBERS(name) FLOATS(name), INTEGERS(name)

const spmx_kernels
    JOIN(spmx_kernels_, ISA) =
        {
            .name = QUOTE(ISA),
            .gather =
                {
                    [SUM] = {NUMBERS(gather_sum), HALVES(gather_sum), [SPMX_U8] = gather_sum_u8},
                    [MIN] = {NUMBERS(gather_min), HALVES(gather_min), [SPMX_U8] = gather_min_u8},
                    [MAX] = {NUMBERS(gather_max), HALVES(gather_max), [SPMX_U8] = gather_max_u8},
                },
            .gather_groups = {FLOATS(gather_groups)},
            .ties = {[MIN] = {FLOATS(ties_min)}, [MAX] = {FLOATS(ties_max)}},
            .sample = {NUMBERS(sample)},
            .copy_rows = copy_rows,
            .local_rows = {INTEGERS(local_rows)},
            .update = {FLOATS(update), HALVES(update)},
            .map =
                {
                    [SPMX_NEG] = {NUMBERS(map_neg)},
                    [SPMX_RELU] = {NUMBERS(map_relu)},
                    [SPMX_SQRT] = {FLOATS(map_sqrt)},
                    [SPMX_RSQRT] = {FLOATS(map_rsqrt)},
                    [SPMX_SIGMOID] = {FLOATS(map_sigmoid)},
                    [SPMX_EXP] = {FLOATS(map_exp)},
                    [SPMX_LOG] = {FLOATS(map_log)},
                    [SPMX_ADD] = {NUMBERS(map_add)},
                    [SPMX_SUB] = {NUMBERS(map_sub)},
                    [SPMX_MUL] = {NUMBERS(map_mul)},
                    [SPMX_MAXIMUM] = {NUMBERS(map_maximum)},
                    [SPMX_ABS] = {NUMBERS(map_abs)},
                    [SPMX_FLOOR] = {NUMBERS(map_floor)},
                    [SPMX_MINIMUM] = {NUMBERS(map_minimum)},
                    [SPMX_LESS] = {NUMBERS(map_less)},
                    [SPMX_LESS_EQUAL] = {NUMBERS(map_less_equal)},
                    [SPMX_GREATER] = {NUMBERS(map_greater)},
                    [SPMX_GREATER_EQUAL] = {NUMBERS(map_greater_equal)},
                    [SPMX_EQUAL] = {NUMBERS(map_equal)},
                    [SPMX_NOT_EQUAL] = {NUMBERS(map_not_equal)},
                    [SPMX_POW] = {NUMBERS(map_pow)},
                    [SPMX_SIGN] = {FLOATS(map_sign)},
                    [SPMX_TANH] = {FLOATS(map_tanh)},
                    [SPMX_LOG1P] = {FLOATS(map_log1p)},
                    [SPMX_SOFTPLUS] = {FLOATS(map_softplus)},
                    [SPMX_ELU] = {FLOATS(map_elu)},
                    [SPMX_ELU_SLOPE] = {FLOATS(map_elu_slope)},
                    [SPMX_LEAKY_RELU] = {FLOATS(map_leaky_relu)},
                    [SPMX_LEAKY_SLOPE] = {FLOATS(map_leaky_slope)},
                    [SPMX_IF_POSITIVE] = {FLOATS(map_if_positive)},
                    [SPMX_LOGISTIC_LOSS] = {FLOATS(map_logistic_loss)},
                    [SPMX_FLOORMOD] = {NUMBERS(map_floormod)},
                    [SPMX_DIV] = {FLOATS(map_div)},
                    [SPMX_DIV_OR_ZERO] = {FLOATS(map_div_or_zero)},
                },
            .where = {NUMBERS(where)},
            .sum = {NUMBERS(sum)},
            .segment_sum = {NUMBERS(segment_sum)},
            .max = {NUMBERS(max)},
            .min = {NUMBERS(min)},
            .argmax = {NUMBERS(argmax)},
            .first_above = {NUMBERS(first_above)},
            .softmax = {FLOATS(softmax)},
            .log_softmax = {FLOATS(log_softmax)},
            .segment_softmax = {FLOATS(segment_softmax)},
            .random = {NUMBERS(random)},
            .cross_entropy = {FLOATS(cross_entropy)},
            .cross_entropy_gradient = {FLOATS(cross_entropy_gradient)},
            .cast = cast,
            .quantize = quantize,
            .dequantize = dequantize,
            .transpose = transpose,
            .concat = concat,
            .matmul = {NUMBERS(matmul)},
            .pack_b = {FLOATS(pack_b)},
            .vector_bytes = VECTOR_BYTES,
};
