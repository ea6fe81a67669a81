libinternal_la_SOURCES += \
  graph/block.c \
  graph/calls.c \
  graph/declaration.c \
  graph/dimension.c graph/dimension.h \
  graph/draft.c graph/draft.h \
  graph/expr.c graph/expr.h \
  graph/inquiry.c \
  graph/lexer.c graph/lexer.h \
  graph/names.c graph/names.h \
  graph/node.c graph/node.h \
  graph/parse_block.c graph/parse_expr.c graph/parse_program.c graph/parse_type.c \
  graph/parser.c graph/parser.h \
  graph/printer.c \
  graph/program.c graph/program.h \
  graph/statement.c graph/statement.h \
  graph/syntax.c graph/syntax.h
