/* Activation functions. The gradients of those that keep a pattern are written so that they keep it too. */
#include "expanders/dense/elementwise.h"
#include "registry/registry.h"

SPMX_BUILTIN(dense_activations);

/* The gradient reads the result, so that the op can still run within the product that makes x. */
SPMX_REGISTER_ELEMENTWISE(relu, "relu", "x", SPMX_RELU, SPMX_SPARSE_IF_ALL,
                          .summary = "The larger of x and 0. NaN stays NaN.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(relu, "relu", "d_x = _if_positive(result, d_result)");

SPMX_REGISTER_ELEMENTWISE(leaky_relu, "leaky_relu", "x, slope: real = 0.01", SPMX_LEAKY_RELU,
                          SPMX_SPARSE_IF_ALL,
                          .summary = "x where it is positive, and slope * x elsewhere. For floats.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(leaky_relu, "leaky_relu", "d_x = d_result * _leaky_slope(x, slope)");

SPMX_REGISTER_ELEMENTWISE(elu, "elu", "x", SPMX_ELU, SPMX_SPARSE_IF_ALL,
                          .summary = "x where it is positive, and exp(x) - 1 elsewhere. For floats.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(elu, "elu", "d_x = d_result * _elu_slope(x)");

SPMX_REGISTER_ELEMENTWISE(tanh, "tanh", "x", SPMX_TANH, SPMX_SPARSE_IF_ALL,
                          .summary = "The hyperbolic tangent, for floats.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(tanh, "tanh", "d_x = d_result * _add_to_entries(-(result * result), 1)");

SPMX_REGISTER_ELEMENTWISE(sigmoid, "sigmoid", "x", SPMX_SIGMOID, SPMX_NEVER_SPARSE,
                          .summary = "1 / (1 + exp(-x)), for floats.", .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(sigmoid, "sigmoid", "d_x = d_result * (1 - result) * result");

SPMX_REGISTER_ELEMENTWISE(softplus, "softplus", "x", SPMX_SOFTPLUS, SPMX_NEVER_SPARSE,
                          .summary = "log(1 + exp(x)), stable for any x. For floats.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(softplus, "softplus", "d_x = d_result * sigmoid(x)");

SPMX_REGISTER_ELEMENTWISE(if_positive, ".if_positive", "test, x", SPMX_IF_POSITIVE, SPMX_SPARSE_IF_ANY,
                          .summary = "0 where test <= 0, and x elsewhere.");
SPMX_REGISTER_GRADIENT(if_positive, ".if_positive", "d_test = 0; d_x = _if_positive(test, d_result)");

SPMX_REGISTER_ELEMENTWISE(leaky_slope, ".leaky_slope", "x, slope: real", SPMX_LEAKY_SLOPE, SPMX_SPARSE_IF_ALL,
                          .summary = "1 where x is positive, and slope elsewhere.");
SPMX_REGISTER_GRADIENT(leaky_slope, ".leaky_slope", "d_x = 0");

SPMX_REGISTER_ELEMENTWISE(elu_slope, ".elu_slope", "x", SPMX_ELU_SLOPE, SPMX_SPARSE_IF_ALL,
                          .summary = "1 where x is positive, and exp(x) elsewhere.");
SPMX_REGISTER_GRADIENT(elu_slope, ".elu_slope", "d_x = d_result * (result - _if_positive(x, result))");
