libinternal_la_SOURCES += \
  runtime/checkpoint.c \
  runtime/compile.c \
  runtime/context.c runtime/context.h \
  runtime/describe.c \
  runtime/draw.c \
  runtime/evaluation.c runtime/evaluation.h \
  runtime/explain.c \
  runtime/first_values.c runtime/first_values.h \
  runtime/fill_in.c runtime/fill_in.h \
  runtime/footprint.c runtime/footprint.h \
  runtime/forecast.c runtime/forecast.h \
  runtime/frame.c runtime/frame.h \
  runtime/function.c runtime/function.h \
  runtime/instance.c runtime/instance.h \
  runtime/loading.c runtime/loading.h \
  runtime/listing.c \
  runtime/minimize.c runtime/minimize.h \
  runtime/node_work.c runtime/node_work.h \
  runtime/planning.c \
  runtime/platform.c runtime/platform.h \
  runtime/plugins.c \
  runtime/profile.c runtime/profile.h \
  runtime/recut.c runtime/recut.h \
  runtime/rehearsal.c runtime/rehearsal.h \
  runtime/run.c \
  runtime/scopes.h \
  runtime/sizes.c runtime/sizes.h \
  runtime/stated_layout.c runtime/stated_layout.h \
  runtime/summary.c \
  runtime/tensor.c runtime/tensor.h \
  runtime/tensor_arrays.c \
  runtime/tensor_files.c \
  runtime/threads.c runtime/threads.h \
  runtime/titles.c runtime/titles.h \
  runtime/trace.c \
  runtime/typing.c \
  runtime/variable.c runtime/variable.h \
  runtime/variable_calls.c
libinternal_la_SOURCES += runtime/differentiate.c runtime/differentiate.h
libinternal_la_SOURCES += runtime/batches.c runtime/batches.h
libinternal_la_SOURCES += runtime/backward.c runtime/lasting.c runtime/lasting.h runtime/report.c
libinternal_la_SOURCES += runtime/tensor_entries.c
libinternal_la_SOURCES += runtime/regather.c runtime/regather.h
libinternal_la_SOURCES += \
  runtime/carry_orders.c runtime/choose_orders.c runtime/groups.c runtime/reorder_tensor.c runtime/reordering.h
