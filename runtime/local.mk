libinternal_la_SOURCES += \
  runtime/context.c runtime/context.h \
  runtime/threads.c runtime/threads.h \
  runtime/variable.c runtime/variable.h
libinternal_la_SOURCES += \
  runtime/compile.c \
  runtime/frame.c runtime/frame.h \
  runtime/function.c runtime/function.h \
  runtime/instance.c runtime/instance.h \
  runtime/planning.c \
  runtime/run.c \
  runtime/sizes.c runtime/sizes.h \
  runtime/typing.c
