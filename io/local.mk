libinternal_la_SOURCES += \
  io/cell.c io/cell.h \
  io/convert.c io/convert.h \
  io/csv.c io/csv_header.c io/csv_header.h io/csv_row.c io/csv_row.h \
  io/fields.c io/fields.h \
  io/file.c io/file.h \
  io/format.c io/format.h \
  io/list.c io/list.h \
  io/mtx.c \
  io/print.c io/print.h \
  io/source.c io/source.h \
  io/text.c io/text.h io/text_read.c \
  io/tns.c

libinternal_la_SOURCES += \
  io/disk.c io/disk.h \
  io/save.c io/save.h \
  io/sink.c io/sink.h \
  io/staging.c io/staging.h
