libinternal_la_SOURCES += \
  plan/arena.c \
  plan/build.c plan/build.h \
  plan/constants.c \
  plan/order.c \
  plan/passes.h \
  plan/plan.c plan/plan.h \
  plan/relayout.c \
  plan/step.c plan/step.h
libinternal_la_SOURCES += plan/workspace.c plan/workspace.h
libinternal_la_SOURCES += plan/values_only.c plan/values_only.h
