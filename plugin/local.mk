libinternal_la_SOURCES += \
  plugin/read_node.c \
  plugin/call.c \
  plugin/expansion.c \
  plugin/kernel.c plugin/kernel.h
