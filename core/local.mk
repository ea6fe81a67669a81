libinternal_la_SOURCES += \
  core/block.c core/block.h \
  core/box.c core/box.h \
  core/bucket_sort.c core/bucket_sort.h \
  core/clock.h \
  core/coo.c core/coo.h \
  core/entries.c core/entries.h \
  core/half.h \
  core/index.c core/index.h \
  core/limit.c \
  core/memory.c core/memory.h \
  core/memory_counter.h \
  core/node_memory.c core/node_memory.h \
  core/number.cpp core/number.h \
  core/options.c core/options.h \
  core/ordering.h \
  core/parallel.c core/parallel.h \
  core/random.h \
  core/sort.c core/sort.h \
  core/status.c core/status.h \
  core/type.c core/type.h
