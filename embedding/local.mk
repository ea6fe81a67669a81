pkginclude_HEADERS += include/spmx/embedding.h
libinternal_la_SOURCES += \
  embedding/bags.c embedding/batch.h embedding/table_batch.c \
  embedding/engine.c embedding/engine.h \
  embedding/files.c embedding/parameters.c \
  embedding/gradients.c embedding/lookup.c embedding/columns.c embedding/columns.h embedding/pass.c embedding/pass.h \
  embedding/placement.c embedding/placement.h \
  embedding/queue.c embedding/queue.h \
  embedding/table.c embedding/table.h
