libinternal_la_SOURCES += \
  plan/arena.c \
  plan/build.c plan/build.h \
  plan/constants.c \
  plan/decoy.c plan/decoy.h \
  plan/digest.c \
  plan/hops.c plan/hops.h \
  plan/invariants.c \
  plan/lifetime.c plan/lifetime.h \
  plan/order.c \
  plan/passes.h \
  plan/plan.c plan/plan.h \
  plan/relayout.c \
  plan/step.c plan/step.h \
  plan/storage.c \
  plan/swaps.c \
  plan/values_only.c plan/values_only.h \
  plan/workspace.c plan/workspace.h
