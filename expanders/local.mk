# The files that register anything. Each holds SPMX_BUILTIN(FOLDER_FILE).
BUILTINS = \
  expanders/dense/activations.c \
  expanders/dense/arithmetic.c \
  expanders/dense/broadcast.c \
  expanders/dense/compare.c \
  expanders/dense/concat.c \
  expanders/dense/einsum.c \
  expanders/dense/elementwise.c \
  expanders/dense/losses.c \
  expanders/dense/indices.c \
  expanders/dense/matmul.c \
  expanders/dense/opaque.c \
  expanders/dense/optimize.c \
  expanders/dense/reduce.c \
  expanders/dense/shape.c \
  expanders/dense/softmax.c \
  expanders/dense/top_k.c \
  expanders/dense/vectors.c \
  expanders/gather/embedding.c \
  expanders/gather/reorder.c \
  expanders/gather/scatter_add.c \
  expanders/gather/sddmm.c \
  expanders/gather/spmm.c \
  expanders/random/distributions.c \
  expanders/random/dropout.c \
  expanders/random/sample_neighbours.c \
  expanders/random/step.c \
  expanders/rewrites/broadcasts.c \
  expanders/gather/aggregate.c \
  expanders/gather/aggregate_gradient.c \
  expanders/gather/aggregate_sparse.c \
  expanders/gather/optimize_rows.c \
  expanders/gather/quantized.c \
  expanders/gather/touched_rows.c \
  expanders/gather/table_gradient.c \
  expanders/gather/take.c \
  expanders/gather/take_sparse.c \
  expanders/gather/weight_gradient.c \
  expanders/rewrites/cotangents.c \
  expanders/rewrites/einsums.c \
  expanders/rewrites/fuse.c \
  expanders/rewrites/grad.c \
  expanders/rewrites/output_gradient.c \
  expanders/rewrites/heads.c \
  expanders/rewrites/masks.c \
  expanders/rewrites/product_order.c \
  expanders/rewrites/simplify.c \
  expanders/sparse/at_entries.c \
  expanders/sparse/broadcast.c \
  expanders/sparse/concat.c \
  expanders/sparse/convert.c \
  expanders/sparse/elementwise.c \
  expanders/sparse/from_coords.c \
  expanders/sparse/map_entries.c \
  expanders/sparse/masked_product.c \
  expanders/sparse/reduce.c \
  expanders/sparse/regroup.c \
  expanders/sparse/shape.c \
  expanders/sparse/spgemm.c \
  expanders/strings/hashed_bag.c \
  expanders/strings/index_of.c \
  expanders/strings/strings.c

# What they share.
libinternal_la_SOURCES += $(BUILTINS) \
  expanders/attributes.c expanders/attributes.h \
  expanders/dense/along.c expanders/dense/along.h \
  expanders/dense/contraction_gradient.c \
  expanders/dense/deep_product.c expanders/dense/deep_product.h \
  expanders/dense/dense.c expanders/dense/dense.h \
  expanders/dense/elementwise.h \
  expanders/dense/equation.c expanders/dense/equation.h \
  expanders/dense/fused_map.c expanders/dense/fused_map.h \
  expanders/dense/numbers.c expanders/dense/numbers.h \
  expanders/dense/optimize.h expanders/dense/optimizers.c \
  expanders/dense/pending_sums.c expanders/dense/pending_sums.h \
  expanders/dense/products.c \
  expanders/dense/strided.c \
  expanders/gather/aggregate.h \
  expanders/gather/bags.c \
  expanders/gather/combiners.c expanders/gather/combiners.h \
  expanders/gather/embedding.h \
  expanders/gather/gather.c expanders/gather/gather.h \
  expanders/gather/halo.c expanders/gather/halo.h \
  expanders/gather/optimizer.c expanders/gather/optimizer.h \
  expanders/gather/product_gradient.c expanders/gather/product_gradient.h \
  expanders/gather/queries.c expanders/gather/queries.h \
  expanders/gather/row_list.c expanders/gather/row_list.h \
  expanders/gather/row_lists.c \
  expanders/gather/rows.c expanders/gather/rows.h \
  expanders/gather/scatter.c expanders/gather/scatter.h \
  expanders/gather/segment_reduce.c expanders/gather/segment_reduce.h \
  expanders/gather/tile_segments.c expanders/gather/tile_segments.h \
  expanders/gather/sparse_table.c expanders/gather/sparse_table.h \
  expanders/gather/string_exchange.c \
  expanders/rewrites/chains.h \
  expanders/rewrites/einsums.h \
  expanders/rewrites/mask_facts.c expanders/rewrites/mask_facts.h \
  expanders/rewrites/nodes.c expanders/rewrites/nodes.h \
  expanders/sharding/factors.c expanders/sharding/factors.h \
  expanders/sharding/gather.c \
  expanders/sparse/at_entries.h \
  expanders/sparse/broadcast.h \
  expanders/sparse/column_index.c \
  expanders/sparse/column_set.c expanders/sparse/column_set.h \
  expanders/sparse/ghost_matrix.c \
  expanders/sparse/merge.c expanders/sparse/merge.h \
  expanders/sparse/sparse.c expanders/sparse/sparse.h \
  expanders/sparse/sparse_dots.c \
  expanders/sparse/spgemm.h \
  expanders/sparse/spgemm_local.c \
  expanders/sparse/transpose_matrix.c expanders/sparse/transpose_matrix.h \
  expanders/strings/strings.h

nodist_libinternal_la_SOURCES = expanders/builtins.c
CLEANFILES += expanders/builtins.c
expanders/builtins.c: $(srcdir)/expanders/local.mk
	$(AM_V_GEN)$(MKDIR_P) expanders && { \
	  names=$$(echo $(BUILTINS) | sed -e 's|expanders/||g' -e 's|\.c||g' -e 's|/|_|g'); \
	  for name in $$names; do echo "extern const char spmx_builtin_$$name;"; done; \
	  echo 'const char *const spmx_builtins[] = {'; \
	  for name in $$names; do echo "    &spmx_builtin_$$name,"; done; \
	  echo '    0};'; } > $@
libinternal_la_SOURCES += expanders/random/draw.c expanders/random/draw.h
libinternal_la_SOURCES += expanders/rewrites/output_gradient.h
libinternal_la_SOURCES += expanders/gather/id_maps.c expanders/gather/id_maps.h
libinternal_la_SOURCES += expanders/gather/reorder.h expanders/gather/reorder_entries.c
