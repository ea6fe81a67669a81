libinternal_la_SOURCES += \
  io/catalog.c io/catalog.h \
  io/convert.c io/convert.h \
  io/deal_rows.c io/deal_rows.h \
  io/disk.c io/disk.h \
  io/file.c io/file.h \
  io/file_options.c io/file_options.h \
  io/format.c io/format.h \
  io/held_rows.c io/held_rows.h \
  io/json.c io/json.h \
  io/json_read.c io/json_read.h \
  io/lock.c io/lock.h \
  io/remarks.c io/remarks.h \
  io/save.c io/save.h \
  io/sink.c io/sink.h \
  io/source.c io/source.h \
  io/staging.c io/staging.h \
  io/tiles.c io/tiles.h \
  io/checkpoint/checkpoint.h \
  io/checkpoint/folder.c io/checkpoint/folder.h \
  io/checkpoint/load.c \
  io/checkpoint/manifest.c io/checkpoint/manifest.h \
  io/checkpoint/match.c \
  io/checkpoint/save.c \
  io/checkpoint/source.c \
  io/formats/array.c io/formats/array.h \
  io/formats/array_rows.c io/formats/array_rows.h \
  io/formats/cell.c io/formats/cell.h \
  io/formats/census.c io/formats/census.h \
  io/formats/csr_rows.c io/formats/csr_rows.h \
  io/formats/csv.c io/formats/csv.h \
  io/formats/csv_columns.c \
  io/formats/csv_cursor.c io/formats/csv_cursor.h \
  io/formats/csv_doubts.c \
  io/formats/csv_header.c io/formats/csv_header.h \
  io/formats/csv_row.c io/formats/csv_row.h \
  io/formats/dialect.c io/formats/dialect.h \
  io/formats/digits.h \
  io/formats/edge_list.c io/formats/edge_list.h \
  io/formats/edges.c \
  io/formats/element.c io/formats/element.h \
  io/formats/entry_rows.c io/formats/entry_rows.h \
  io/formats/fields.c io/formats/fields.h \
  io/formats/gzip.c io/formats/gzip.h \
  io/formats/labels.c io/formats/labels.h \
  io/formats/list.c io/formats/list.h \
  io/formats/mtx.c \
  io/formats/node_set.c io/formats/node_set.h \
  io/formats/npy.c io/formats/npy.h \
  io/formats/npz.c io/formats/npz.h \
  io/formats/npz_write.c \
  io/formats/print.c io/formats/print.h \
  io/formats/safetensors.c io/formats/safetensors.h \
  io/formats/svm.c \
  io/formats/text.c io/formats/text.h \
  io/formats/text_index.c io/formats/text_index.h \
  io/formats/text_read.c \
  io/formats/tns.c \
  io/formats/zip.h \
  io/formats/zip_read.c \
  io/formats/zip_write.c \
  io/generators/fill.c \
  io/generators/generator.c io/generators/generator.h \
  io/generators/random.c \
  io/generators/rmat.c \
  io/generators/stencil.c \
  io/generators/zipf.c \
  io/stream/order.c io/stream/order.h \
  io/stream/packed_rows.c io/stream/packed_rows.h \
  io/stream/share.c io/stream/share.h \
  io/stream/stream.c io/stream/stream.h
