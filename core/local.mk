libinternal_la_SOURCES += \
  core/block.c core/block.h \
  core/box.c core/box.h \
  core/clock.h \
  core/decoy.c core/decoy.h \
  core/buckets.c \
  core/entries.c core/entries.h \
  core/half.h \
  core/limit.c \
  core/memory.c core/memory.h \
  core/number.cpp core/number.h \
  core/parallel.c core/parallel.h \
  core/sort.c core/sort.h \
  core/status.c core/status.h \
  core/type.c core/type.h
libinternal_la_SOURCES += core/cover.c core/cover.h core/sums.c core/sums.h
libinternal_la_SOURCES += core/fibers.c core/fibers.h core/ledger.h
libinternal_la_SOURCES += core/options.c core/options.h
libinternal_la_SOURCES += core/node.c core/node.h
libinternal_la_SOURCES += core/arrangement.c core/arrangement.h
libinternal_la_SOURCES += core/bucket.h core/fingerprint.cpp core/fingerprint.h
