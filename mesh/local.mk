libinternal_la_SOURCES += \
  mesh/assemble.c mesh/assemble.h \
  mesh/axis_collective.c mesh/axis_collective.h \
  mesh/balance.c mesh/balance.h \
  mesh/collective.c \
  mesh/discovery.c mesh/discovery.h \
  mesh/exchange.c mesh/exchange.h \
  mesh/fibers.c mesh/fibers.h \
  mesh/launcher.c mesh/launcher.h \
  mesh/layout.c mesh/layout.h \
  mesh/manifest.c \
  mesh/mesh.c mesh/mesh.h \
  mesh/merge_bits.c mesh/merge_bits.h \
  mesh/move.c mesh/move.h \
  mesh/number_keys.c mesh/number_keys.h \
  mesh/mpi.c mesh/mpi.h \
  mesh/order.c mesh/order.h \
  mesh/round.c \
  mesh/scatter.c mesh/scatter.h \
  mesh/simulated.c mesh/simulated.h \
  mesh/sort_by_peer.h \
  mesh/tensor.c mesh/tensor.h \
  mesh/transport.h \
  mesh/vertex_cover.c mesh/vertex_cover.h \
  mesh/watch.c mesh/watch.h \
  mesh/halo/halo.h \
  mesh/halo/leaves.c \
  mesh/halo/owners.c mesh/halo/owners.h \
  mesh/halo/push.c mesh/halo/push.h \
  mesh/halo/ragged.c mesh/halo/ragged.h \
  mesh/halo/request.c mesh/halo/request.h \
  mesh/halo/reverse.c mesh/halo/reverse.h \
  mesh/halo/roots.c \
  mesh/halo/schedule.c
libinternal_la_SOURCES += \
  mesh/partition/adjacency.c \
  mesh/partition/adjacency.h \
  mesh/partition/cluster.c \
  mesh/partition/contract.c \
  mesh/partition/cost.c \
  mesh/partition/locality.c \
  mesh/partition/numbering.c \
  mesh/partition/numbering.h \
  mesh/partition/partition.c \
  mesh/partition/partition.h \
  mesh/partition/phases.h \
  mesh/partition/refine.c \
  mesh/partition/vertex_halo.c \
  mesh/partition/vertex_halo.h \
  mesh/partition/whole.c
