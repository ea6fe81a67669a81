#include "graph/program.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define HEAD "input a: f32[n]\nvar v: f32[n]\n"
#define COUNT(array) (sizeof(array) / sizeof *(array))

static spmx_graph *parse(const char *text) {
    spmx_graph *graph = NULL;
    assert_ok(spmx_graph_parse(text, strlen(text), "p", &graph));
    return graph;
}

/* Destroys the graph. */
static void assert_prints(spmx_graph *graph, const char *wanted) {
    spmx_graph *copy = NULL, *again = parse(wanted);
    size_t size = 0;
    char *text = malloc(strlen(wanted) + 100);
    assert_int_equal(spmx_graph_hash(graph), spmx_graph_hash(again));
    assert_ok(spmx_graph_copy(graph, &copy));
    spmx_graph_destroy(graph);
    assert_ok(spmx_graph_print(copy, text, strlen(wanted) + 100, &size));
    assert_string_equal(text, wanted);
    assert_int_equal(size, strlen(wanted));
    free(text);
    spmx_graph_destroy(copy);
    spmx_graph_destroy(again);
    assert_int_equal(spmx_memory_in_use(), 0);
}

static void reads_expressions_as_python_does(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"sub(sub(a, v), mul(neg(a), n))", "a - v - -a * n"},
        {"floormod(matmul(a, div(a, v)), neg(add(a, 1)))", "a @ (a / v) % -(a + 1)"},
        {"less(add(a, 1), not_equal(a, v))", "a + 1 < (a != v)"},
        {"[(a<=v)>=-1, a>v, a==v]", "[(a <= v) >= -1, a > v, a == v]"},
        {"neg(pow(2, neg(pow(a, pow(v, -1)))))", "-2 ** -a ** v ** -1"},
        {"pow(pow(-2, a * v), pow(-a, pow(-0.0, 2))) * a", "((-2) ** (a * v)) ** (-a) ** (-0.0) ** 2 * a"},
        {"((a + v)) * +a - (v - a)", "(a + v) * a - (v - a)"},
        {"[1e-3, .5, 5., 1_000, 0x1F, 0o17, 0b1_1, 00, 1_0.0_1e+0_1,]",
         "[0.001, 0.5, 5.0, 1000, 31, 15, 3, 0, 100.1]"},
        {"[-9223372036854775808, - 0.0, -(2), --2, 1e400]",
         "[-9223372036854775808, -0.0, neg(2), neg(-2), 1e999]"},
        {"'\"#\\'\\\\\\t\\0\\x41\\101é\\u20ac'", "\"\\\"#'\\\\\\x09\\x00AA\\xc3\\xa9\\xe2\\x82\\xac\""},
        {"my . op(a, # é\n\n k = true, a=[],\n) + \\\n add(a, b=false)",
         "my.op(a, k=true, a=[]) + add(a, b=false)"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[256], wanted[256];
        snprintf(text, sizeof text, HEAD "y = %s", cases[i][0]);
        snprintf(wanted, sizeof wanted, HEAD "y = %s\n", cases[i][1]);
        assert_prints(parse(text), wanted);
    }
}

static void reads_statements_as_people_save_them(void **state) {
    (void)state;
    assert_prints(
        parse("\xef\xbb\xbfoutput on, var, on\r\n\r\n\tconst sparse :sparse i64[n,0,] on[x.y,_]\r\n"
              "mesh x=*,y=0x2\rvar var: f64[] on []\nupdate var -= n + 1\non = sparse\nmesh = on on [_, x]"),
        "mesh x=*, y=2\nconst sparse: sparse i64[n, 0] on [x.y, _]\nvar var: f64[] on []\n"
        "update var = var - (n + 1)\non = sparse\nmesh = on on [_, x]\noutput on, var\n");
    assert_prints(parse("# nothing"), "");
}

static const char training[] = "dim h = 2 * (n + 1)\nvar w: f32[h, h % 3] on [x, _] = glorot([h, 1])\n"
                               "def f(a, b=h):\n    for k in range(1, b):\n        a = a * k\n    return a\n"
                               "y = f(w, b=2)\ny = f(y)\nminimize y over w with sgd(rate=0.5)\n";

static void reads_blocks_and_reserves_no_word(void **state) {
    (void)state;
    assert_prints(
        parse("  dim h=2*(n+1)\r\nvar w:f32[h,h%3]on[x,_]=glorot([h,1])\n def f(a,\nb=h,): # why\n\n"
              " \tfor k in range(1,b): a=a*k\n# aside\n \treturn a\ny=f(w,b=2)\n    y=f(y)\n"
              "minimize y over w with sgd(rate=.5)"),
        training);
    static const char words[] =
        "var over: f32[dim]\nfor = dim + 1\ndef = for\nwith = over\nminimize = with\n"
        "def return(in):\n    return = in\n    for for in range(in):\n        def = for\n    return return\n"
        "minimize with over over with sgd(def)\n";
    assert_prints(parse(words), words);
    /* An operator is never a call of the function that hides its op. */
    static const char hiding[] = "def add(a, b):\n    return a + b\ny = add(1, 2) + 3\n";
    assert_prints(parse(hiding), hiding);
}

static void builds_blocks_from_calls(void **state) {
    (void)state;
    spmx_graph *g = NULL;
#define CALL(op, keywords, ...)                                                                              \
    spmx_expr_call(g, op, (int)COUNT(((const spmx_expr *[]){__VA_ARGS__})),                                  \
                   (const spmx_expr *[]){__VA_ARGS__}, keywords)
#define NAME(name) spmx_expr_name(g, name)
    assert_ok(spmx_graph_create("p", &g));
    assert_ok(spmx_graph_dimension(g, "h", "2 * (n + 1)"));
    const spmx_expr *one = spmx_expr_integer(g, 1),
                    *shape = spmx_expr_list(g, 2, (const spmx_expr *[]){NAME("h"), one});
    assert_ok(spmx_graph_declare_var(g, "w", "f32[h, h % 3]", "x, _", CALL("glorot", NULL, shape)));
    assert_fails(spmx_graph_end(g, NULL), "p:3: there is no function or loop to end");
    assert_ok(spmx_graph_begin_function(g, "f(a, b=h)"));
    assert_fails(spmx_graph_output(g, "w"), "p:4: a block holds only assignments and loops");
    assert_fails(spmx_graph_print(g, NULL, 0, NULL), "p:3: the block that starts here has no end");
    assert_ok(spmx_graph_begin_loop(g, "k", CALL("range", NULL, one, NAME("b"))));
    assert_ok(spmx_graph_assign(g, "a", CALL("mul", NULL, NAME("a"), NAME("k")), NULL));
    assert_ok(spmx_graph_end(g, NULL));
    assert_fails(spmx_graph_end(g, NAME("k")), "'k' is not defined");
    assert_ok(spmx_graph_end(g, NAME("a")));
    assert_ok(spmx_graph_assign(
        g, "y", CALL("f", ((const char *[]){NULL, "b"}), NAME("w"), spmx_expr_integer(g, 2)), NULL));
    assert_ok(spmx_graph_assign(g, "y", CALL("f", NULL, NAME("y")), NULL));
    const spmx_expr *sgd = CALL("sgd", (const char *[]){"rate"}, spmx_expr_real(g, 0.5));
    assert_fails(spmx_graph_minimize(g, NAME("y"), 1, (const char *[]){"y"}, sgd), "it is not a var");
    assert_fails(spmx_graph_minimize(g, NAME("y"), 0, NULL, NULL), "NULL");
    assert_ok(spmx_graph_minimize(g, NAME("y"), 1, (const char *[]){"w"}, sgd));
    assert_prints(g, training);
}

static void names_cause_and_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"y = y", "p:3: 'y' is not defined"},
        {"y = f(a,\r\n b)", "p:4: 'b' is not defined"},
        {"y = f(a\noutput y\n", "p:3: '(' is never closed"},
        {"a = 1", "p:3: 'a' is already defined on line 1"},
        {"n = 1", "p:3: 'n' is already a dimension, defined on line 1"},
        {"const c: f32[a]", "p:3: a dimension needs a name of its own"},
        {"const c: f32[c]", "p:3: 'c' names both"},
        {"def f(x):\ny = 1", "p:3: the function f needs an indented block that ends in 'return'"},
        {"def f(x, x): return x", "two parameters are named 'x'"},
        {"def f(x): return f(x)", "p:3: f calls itself"},
        {"def f(x):\n  return x\n  y = 1", "p:5: this line follows 'return'"},
        {"def f(x):\n  y = x\n  return y\nz = y", "p:6: 'y' is not defined"},
        {"for k in range(2):\n  y = k\n    z = k", "p:5: this line is indented more"},
        {"for k in range(2):\n  y = k\n\tz = k", "p:5: this line and those above it mix tabs and spaces"},
        {"for k in range(2):\n  update v = a", "p:4: a block holds only assignments and loops"},
        {"for k in range(2): y = k\nz = k", "p:4: 'k' is not defined"},
        {"for k in [1, 2]: y = k", "a loop goes over range("},
        {"dim h = 1.5", "expected a size"},
        {"const c: f32[2] = 1", "only a var has a first value"},
        {"minimize a over v, v with sgd(1)", "'v' appears twice"},
        {"minimize a over v with sgd(1)\nupdate v = a", "p:4: 'v' already has an update, on line 3"},
        {"minimize a with 1", "expected the call of an optimizer"},
        {"true = 1", "p:3: 'true' is a value"},
        {"output z\ny = 1", "p:3: cannot output 'z'"},
        {"update a = 1", "p:3: cannot update 'a': it is not a var"},
        {"update v = a\nupdate v += a", "p:4: 'v' already has an update, on line 3"},
        {"var w: sparse f32[2, 2]", "must be dense"},
        {"const c: sparse f32[2]", "rank 2 to 5, not 1"},
        {"const c: f32[1,1,1,1,1,1,1,1,1]", "rank 0 to 8, not 9"},
        {"const c: float[2]", "expected a dtype"},
        {"const c: f32[2] on [x, _]", "has rank 1"},
        {"y = a on [x.y, x]", "'x' appears twice in the layout"},
        {"mesh x=1\nmesh y=1", "p:4: the mesh is already stated on line 3"},
        {"mesh x=*, y=*", "only one axis"},
        {"mesh x=0", "found '0'"},
        {"mesh x=1, x=2", "'x' appears twice in the mesh"},
        {"y = f(k=1, k=2)", "'k' is given twice"},
        {"y = f(k=1, 2)", "positional argument follows"},
        {"y = a ^ 2", "x ** y"},
        {"y = 0 < a <= 1", "p:3: comparisons do not chain"},
        {"y = a // 2", "no floor division"},
        {"y = True", "write true"},
        {"y = 9223372036854775808", "does not fit in 64 bits"},
        {"y = 1__0", "'1__0' is not a number"},
        {"y = 010", "leading zero"},
        {"y = 'a\n'", "p:3: a string has no closing"},
        {"y = '\\q'", "'\\q' is not an escape"},
        {"y = '\xe9'", "not UTF-8"},
        {"y = a − 1", "unexpected character '−'"},
    };
    spmx_graph *graph = NULL;
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[256];
        int size = snprintf(text, sizeof text, HEAD "%s", cases[i][0]);
        assert_fails(spmx_graph_parse(text, (size_t)size, "p", &graph), cases[i][1]);
        assert_null(graph);
    }
    assert_fails(spmx_graph_parse("\xff\xfey\0", 4, "p", &graph), "p:1: the program looks like UTF-16");
    assert_fails(spmx_graph_read("no-such.spmx", &graph), "no-such.spmx: cannot read");
    assert_fails(spmx_graph_read("/dev/zero", &graph), "longer than 64 MiB");
    assert_int_equal(spmx_memory_in_use(), 0);
}

static void builds_the_same_graph_from_calls(void **state) {
    (void)state;
    spmx_graph *g = NULL;
    assert_ok(spmx_graph_create("p", &g));
    assert_ok(spmx_graph_set_mesh(g, "x=*, y=2"));
    assert_fails(spmx_graph_declare(g, SPMX_VAR, "v", "f32[m, v]", NULL), "p:2: 'v' names both");
    assert_int_equal(spmx_graph_find_dimension(g, "m"), -1);
    assert_ok(spmx_graph_declare(g, SPMX_VAR, "v", "f32[n]", "x.y"));
    const spmx_expr *v = spmx_expr_name(g, "v");
    const spmx_expr *square = spmx_expr_call(g, "mul", 2, (const spmx_expr *[]){v, v}, NULL);
    const spmx_expr *bad[] = {spmx_expr_name(g, "w"), spmx_expr_real(g, NAN)};
    assert_fails(spmx_graph_assign(g, "y", spmx_expr_list(g, 2, bad), NULL), "p:3: 'w' is not defined");
    assert_fails(spmx_graph_assign(g, "y z", v, NULL), "not a name");
    const spmx_expr *arguments[] = {square, spmx_expr_string(g, "a", 1), spmx_expr_bool(g, true)};
    assert_ok(
        spmx_graph_assign(g, "y", spmx_expr_call(g, "f", 3, arguments, (const char *[]){0, 0, "k"}), "_"));
    assert_ok(spmx_graph_update(g, "v", square));
    assert_ok(spmx_graph_output(g, "y"));
    assert_string_equal(spmx_graph_mesh(g), "x=*,y=2");
    assert_prints(g, "mesh x=*, y=2\nvar v: f32[n] on [x.y]\ny = f(v * v, \"a\", k=true) on [_]\n"
                     "update v = v * v\noutput y\n");
}

static void hashes_what_a_program_says(void **state) {
    (void)state;
    static const char *const texts[] = {
        "y = 1",        "z = 1",        "y = 1.0",  "y = true",   "y = 1 on []",     "y = 1\noutput y",
        "y = [[1], 1]", "y = [[1, 1]]", "y = f(1)", "y = f(k=1)", "const y: f32[1]", "input y: f32[1]"};
    uint64_t hashes[COUNT(texts)];
    for (size_t i = 0; i < COUNT(texts); i++) {
        spmx_graph *graph = parse(texts[i]);
        hashes[i] = spmx_graph_hash(graph);
        spmx_graph_destroy(graph);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(hashes[i], hashes[j]);
    }
}

static void takes_long_programs_and_refuses_deep_ones(void **state) {
    (void)state;
    char *text = malloc(4 << 20), *end = text + sprintf(text, HEAD "s0 = a");
    for (int i = 0; i < 100000; i++)
        end += sprintf(end, " + a");
    for (int i = 1; i < 100000; i++)
        end += sprintf(end, "\ns%d = s%d", i, i - 1);
    sprintf(end, "\n");
    assert_prints(parse(text), text);
    for (const char *opener = "([-"; *opener; opener++) {
        spmx_graph *graph = NULL;
        memset(text + sprintf(text, "y = "), *opener, 100000);
        assert_fails(spmx_graph_parse(text, 100000, "p", &graph),
                     "p:1: brackets and signs nest more than 500");
    }
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_expressions_as_python_does),
        cmocka_unit_test(reads_statements_as_people_save_them),
        cmocka_unit_test(reads_blocks_and_reserves_no_word),
        cmocka_unit_test(builds_blocks_from_calls),
        cmocka_unit_test(names_cause_and_line),
        cmocka_unit_test(builds_the_same_graph_from_calls),
        cmocka_unit_test(hashes_what_a_program_says),
        cmocka_unit_test(takes_long_programs_and_refuses_deep_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
