libinternal_la_SOURCES += \
  registry/apply.c \
  registry/expand.c \
  registry/registry.c registry/registry.h \
  registry/signature.c registry/signature.h
