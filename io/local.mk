libinternal_la_SOURCES += \
  io/convert.c io/convert.h \
  io/file.c io/file.h \
  io/format.c io/format.h \
  io/source.c io/source.h
