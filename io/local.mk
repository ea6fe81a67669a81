libinternal_la_SOURCES += \
  io/cell.c io/cell.h \
  io/convert.c io/convert.h \
  io/csv.c io/csv_columns.c io/csv_header.c io/csv_header.h io/csv_row.c io/csv_row.h \
  io/digits.h \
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
  io/array.c io/array.h \
  io/catalog.c io/catalog.h \
  io/disk.c io/disk.h \
  io/element.c io/element.h \
  io/generator.c io/generator.h io/fill.c io/random.c io/rmat.c io/stencil.c io/zipf.c \
  io/json.c io/json.h io/json_read.c io/json_read.h \
  io/npy.c io/npy.h \
  io/npz.c io/npz.h io/npz_write.c \
  io/zip.h io/zip_read.c io/zip_write.c \
  io/safetensors.c io/safetensors.h \
  io/tiles.c io/tiles.h \
  io/save.c io/save.h \
  io/sink.c io/sink.h \
  io/staging.c io/staging.h

libinternal_la_SOURCES += io/checkpoint.h io/checkpoint_folder.c io/checkpoint_folder.h io/checkpoint_load.c
libinternal_la_SOURCES += io/checkpoint_match.c io/checkpoint_save.c io/manifest.c io/manifest.h
libinternal_la_SOURCES += io/lock.c io/lock.h
