libinternal_la_SOURCES += \
  mesh/all_to_all.c mesh/all_to_all.h \
  mesh/assemble.c mesh/assemble.h \
  mesh/collective.c \
  mesh/deposit.c mesh/deposit.h \
  mesh/exchange.c mesh/exchange.h \
  mesh/fibers.c mesh/fibers.h \
  mesh/launcher.c mesh/launcher.h \
  mesh/layout.c mesh/layout.h \
  mesh/mesh.c mesh/mesh.h \
  mesh/move.c mesh/move.h \
  mesh/mpi.c mesh/mpi.h \
  mesh/route.c mesh/route.h \
  mesh/route_push.c \
  mesh/row_set.c mesh/row_set.h \
  mesh/scatter.c mesh/scatter.h \
  mesh/service.c \
  mesh/simulated.c mesh/simulated.h \
  mesh/tensor.c mesh/tensor.h \
  mesh/transport.h \
  mesh/vertex_cover.c mesh/vertex_cover.h \
  mesh/watch.c mesh/watch.h
