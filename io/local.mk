libinternal_la_SOURCES += \
  io/convert.c io/convert.h \
  io/file.c io/file.h \
  io/format.c io/format.h \
  io/source.c io/source.h

libinternal_la_SOURCES += \
  io/disk.c io/disk.h \
  io/save.c io/save.h \
  io/sink.c io/sink.h \
  io/staging.c io/staging.h
