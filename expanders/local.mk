# Files that register anything; each holds SPMX_BUILTIN(its name).
BUILTINS =

# What they share.
libinternal_la_SOURCES += $(BUILTINS) expanders/factors.h
libinternal_la_SOURCES += expanders/attributes.c expanders/attributes.h expanders/elementwise.h

# Sparse tensors and strings.
BUILTINS += expanders/sparse_convert.c expanders/sparse_elementwise.c expanders/sparse_reduce.c
BUILTINS += expanders/sparse_concat.c expanders/sparse_shape.c expanders/spgemm.c expanders/strings.c
libinternal_la_SOURCES += expanders/sparse.c expanders/sparse.h expanders/sparse_merge.c expanders/sparse_merge.h
libinternal_la_SOURCES += expanders/spgemm.h expanders/spgemm_fetch.c expanders/spgemm_local.c

nodist_libinternal_la_SOURCES = expanders/builtins.c
CLEANFILES += expanders/builtins.c
expanders/builtins.c: $(srcdir)/expanders/local.mk
	$(AM_V_GEN)$(MKDIR_P) expanders && { \
	  names=$$(for file in $(BUILTINS); do basename $$file .c; done); \
	  for name in $$names; do echo "extern const char spmx_builtin_$$name;"; done; \
	  echo 'const char *const spmx_builtins[] = {'; \
	  for name in $$names; do echo "    &spmx_builtin_$$name,"; done; \
	  echo '    0};'; } > $@
BUILTINS += expanders/simplify.c
libinternal_la_SOURCES += expanders/factors.c expanders/dense.c expanders/dense.h expanders/products.c
libinternal_la_SOURCES += expanders/sweep.c expanders/sweep.h expanders/numbers.c expanders/numbers.h
libinternal_la_SOURCES += expanders/along.c expanders/along.h
BUILTINS += expanders/elementwise.c expanders/matmul.c expanders/reduce.c expanders/softmax.c
libinternal_la_SOURCES += expanders/strided.c
BUILTINS += expanders/shape.c expanders/concat.c expanders/fuse.c expanders/einsum.c
BUILTINS += expanders/embedding.c expanders/sampled.c expanders/scatter_add.c expanders/spmm.c
libinternal_la_SOURCES += expanders/gather.c expanders/gather.h expanders/gather_bags.c expanders/gather_layout.c
libinternal_la_SOURCES += expanders/deposit.c expanders/sums.c expanders/sums.h
BUILTINS += expanders/opaque.c
libinternal_la_SOURCES += expanders/strings.h
BUILTINS += expanders/hashed_bag.c
libinternal_la_SOURCES += expanders/column_set.c expanders/column_set.h
libinternal_la_SOURCES += expanders/equation.c expanders/equation.h
