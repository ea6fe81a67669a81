libinternal_la_SOURCES += \
  runtime/context.c runtime/context.h \
  runtime/listing.c \
  runtime/summary.c \
  runtime/tensor.c runtime/tensor.h \
  runtime/tensor_arrays.c \
  runtime/tensor_files.c \
  runtime/threads.c runtime/threads.h \
  runtime/variable.c runtime/variable.h \
  runtime/variable_calls.c
libinternal_la_SOURCES += \
  runtime/compile.c \
  runtime/frame.c runtime/frame.h \
  runtime/function.c runtime/function.h \
  runtime/instance.c runtime/instance.h \
  runtime/planning.c \
  runtime/run.c \
  runtime/sizes.c runtime/sizes.h \
  runtime/typing.c
libinternal_la_SOURCES += runtime/describe.c runtime/draw.c runtime/explain.c runtime/forecast.c runtime/forecast.h
libinternal_la_SOURCES += runtime/profile.c runtime/profile.h runtime/trace.c
libinternal_la_SOURCES += runtime/platform.c runtime/platform.h
libinternal_la_SOURCES += runtime/plugins.c
libinternal_la_SOURCES += runtime/checkpoint.c
