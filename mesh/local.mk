libinternal_la_SOURCES += \
  mesh/assemble.c mesh/assemble.h \
  mesh/collective.c \
  mesh/exchange.c mesh/exchange.h \
  mesh/launcher.c mesh/launcher.h \
  mesh/layout.c mesh/layout.h \
  mesh/mesh.c mesh/mesh.h \
  mesh/move.c mesh/move.h \
  mesh/mpi.c mesh/mpi.h \
  mesh/scatter.c mesh/scatter.h \
  mesh/tensor.c mesh/tensor.h \
  mesh/transport.h \
  mesh/watch.c mesh/watch.h
libinternal_la_SOURCES += mesh/deposit.c mesh/deposit.h mesh/route.c mesh/route.h mesh/service.c
libinternal_la_SOURCES += mesh/row_set.c mesh/row_set.h
libinternal_la_SOURCES += mesh/imitation.c mesh/imitation.h
libinternal_la_SOURCES += mesh/courier.c mesh/courier.h
libinternal_la_SOURCES += mesh/route_push.c
