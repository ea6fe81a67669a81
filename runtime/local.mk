libinternal_la_SOURCES += \
  runtime/context.c runtime/context.h \
  runtime/threads.c runtime/threads.h \
  runtime/variable.c runtime/variable.h
