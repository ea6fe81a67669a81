libinternal_la_SOURCES += \
  registry/apply.c \
  registry/attributes.c registry/attributes.h \
  registry/carry.c registry/carry.h \
  registry/check.c registry/check.h \
  registry/descriptor.c registry/descriptor.h \
  registry/expand.c \
  registry/loader.c registry/loader.h \
  registry/opaque_type.c \
  registry/registry.c registry/registry.h \
  registry/rewrite.c \
  registry/signature.c registry/signature.h
libinternal_la_SOURCES += registry/formula.c registry/formula.h registry/gradient.c registry/gradient.h
