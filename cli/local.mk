# The whole library goes into the command, which exports its public symbols for plugins to call.
bin_PROGRAMS = spmx
spmx_SOURCES = \
  cli/clashes.c \
  cli/files.c \
  cli/job.h \
  cli/main.c \
  cli/ops.c \
  cli/options.c cli/options.h \
  cli/outputs.c \
  cli/process.c cli/process.h \
  cli/program.c \
  cli/report.c cli/report.h \
  cli/run.c cli/run.h \
  cli/stats.c \
  cli/terminal.c cli/terminal.h
spmx_LDADD = libinternal.la -lstdc++ -lm
spmx_LDFLAGS = -export-dynamic -Wl,--whole-archive,.libs/libinternal.a,--no-whole-archive
spmx_SOURCES += cli/explain.c
spmx_SOURCES += cli/checkpoint.c
spmx_SOURCES += cli/watchdog.c cli/watchdog.h
spmx_SOURCES += cli/log.c cli/scalars.c
