// Eigen on the caller's row-major arrays. Each function does its work `times` times.
#include <Eigen/Dense>
#include <Eigen/Sparse>

namespace {

using Eigen::Dynamic;
using Dense = Eigen::Map<Eigen::Matrix<float, Dynamic, Dynamic, Eigen::RowMajor>, Eigen::Aligned64>;
using Vector = Eigen::Map<Eigen::VectorXf, Eigen::Aligned64>;
using Sparse = Eigen::SparseMatrix<float, Eigen::RowMajor>;

template <typename Work> void repeat(int times, Work work) {
    for (int t = 0; t < times; t++) {
        work();
        asm volatile("" ::: "memory");
    }
}

} // namespace

struct Csr {
    int rows, columns;
    int *start, *column;
    float *values;
};

static Eigen::Map<Sparse> mapped(const Csr *a) {
    return {a->rows, a->columns, a->start[a->rows], a->start, a->column, a->values};
}

extern "C" void spmm(int times, const Csr *a, float *b, float *c, int width) {
    if (width == 1)
        repeat(times, [&] { Vector(c, a->rows).noalias() = mapped(a) * Vector(b, a->columns); });
    else
        repeat(times, [&] { Dense(c, a->rows, width).noalias() = mapped(a) * Dense(b, a->columns, width); });
}

// `c` is valid until the next call.
extern "C" void spgemm(int times, const Csr *a, const Csr *b, Csr *c) {
    static Sparse product;
    repeat(times, [&] { product = mapped(a) * mapped(b); });
    *c = {a->rows, b->columns, product.outerIndexPtr(), product.innerIndexPtr(), product.valuePtr()};
}

extern "C" void matmul(int times, float *a, float *b, float *c, int batch, int m, int k, int n) {
    repeat(times, [&] {
        for (Eigen::Index i = 0; i < batch; i++)
            Dense(c + i * m * n, m, n).noalias() = Dense(a + i * m * k, m, k) * Dense(b + i * k * n, k, n);
    });
}

extern "C" void softmax(int times, float *from, float *to, int rows, int width) {
    Dense x(from, rows, width), y(to, rows, width);
    repeat(times, [&] {
        for (int r = 0; r < rows; r++) {
            y.row(r) = (x.row(r).array() - x.row(r).maxCoeff()).exp();
            y.row(r) *= 1 / y.row(r).sum();
        }
    });
}

extern "C" void sigmoid(int times, float *from, float *to, int count) {
    repeat(times, [&] { Vector(to, count) = Vector(from, count).array().logistic(); });
}
