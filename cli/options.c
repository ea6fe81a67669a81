#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct option_rule {
    const char *name;
    const char *value; /* how the help writes it; NULL for a flag */
    /* Puts `text` into the member. */
    spmx_status (*read)(const struct option_rule *rule, const char *text, void *member);
    size_t member;
    unsigned commands;
    const char *help;
    bool may_differ; /* between ranks */
} option_rule;

spmx_status spmx_cli_allocate(void *out, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    memcpy(out, &memory, sizeof memory);
    return memory ? SPMX_OK : spmx_fail(SPMX_NO_MEMORY, "not enough memory: %zu bytes needed", count * size);
}

static spmx_status refuse(const option_rule *rule, const char *wanted, const char *text) {
    return spmx_fail(SPMX_INVALID, "--%s takes %s, not '%s'", rule->name, wanted, text);
}

static bool is_count(const char *text, int64_t *count) {
    char *end = NULL;
    errno = 0;
    *count = strtoll(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

static spmx_status read_flag(const option_rule *rule, const char *text, void *member) {
    (void)rule, (void)text;
    *(bool *)member = true;
    return SPMX_OK;
}

static spmx_status read_text(const option_rule *rule, const char *text, void *member) {
    *(const char **)member = text;
    return *text ? SPMX_OK : refuse(rule, rule->value, text);
}

/* Whether the axes suit the job is for the library to say. */
static spmx_status read_mesh(const option_rule *rule, const char *text, void *member) {
    *(const char **)member = text;
    for (int used = 0;; text += used + 1, used = 0) {
        sscanf(text, " %*[^=, ] = %*[0123456789*] %n", &used);
        if (!used || (text[used] && text[used] != ','))
            return refuse(rule, "axes such as x=2,y=*", *(const char **)member);
        if (!text[used])
            return SPMX_OK;
    }
}

static spmx_status read_count(const option_rule *rule, const char *text, void *member) {
    return is_count(text, member) && *(int64_t *)member > 0 ? SPMX_OK
                                                            : refuse(rule, "a whole number from 1", text);
}

static spmx_status read_threads(const option_rule *rule, const char *text, void *member) {
    return read_count(rule, text, member) == SPMX_OK && *(int64_t *)member <= 1024
               ? SPMX_OK
               : refuse(rule, "a whole number from 1 to 1024", text);
}

static spmx_status read_ranks(const option_rule *rule, const char *text, void *member) {
    return read_count(rule, text, member) == SPMX_OK && *(int64_t *)member <= 16384
               ? SPMX_OK
               : refuse(rule, "a whole number from 1 to 16384", text);
}

static spmx_status read_steps(const option_rule *rule, const char *text, void *member) {
    *(int64_t *)member = SPMX_CLI_ALL_STEPS;
    return strcmp(text, "all") == 0 || read_count(rule, text, member) == SPMX_OK
               ? SPMX_OK
               : refuse(rule, "a whole number from 1, or 'all'", text);
}

static spmx_status read_seed(const option_rule *rule, const char *text, void *member) {
    char *end = NULL;
    errno = 0;
    *(uint64_t *)member = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno
               ? SPMX_OK
               : refuse(rule, "a whole number from 0, below 2^64", text);
}

static bool is_real(const char *text, double *real) {
    char *end = NULL;
    *real = strtod(text, &end);
    return end != text && !*end;
}

static spmx_status read_seconds(const option_rule *rule, const char *text, void *member) {
    double *seconds = member;
    return is_real(text, seconds) && *seconds > 0 && isfinite(*seconds)
               ? SPMX_OK
               : refuse(rule, "a number of seconds above 0", text);
}

/* Stays text, so that an integer keeps all its digits. */
static spmx_status read_number(const option_rule *rule, const char *text, void *member) {
    *(const char **)member = text;
    return is_real(text, &(double){0}) ? SPMX_OK : refuse(rule, "a number", text);
}

/* The choices in `rule->value` are in the order of the enum that they stand for. */
static spmx_status read_choice(const option_rule *rule, const char *text, void *member) {
    const char *choice = rule->value;
    for (*(int *)member = 0; *choice; ++*(int *)member) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0)
            return SPMX_OK;
        choice += length + (choice[length] == '|');
    }
    return refuse(rule, rule->value, text);
}

static bool is_pair(const char *text, bool may_be_empty) {
    const char *equals = strchr(text, '=');
    return equals && equals != text && (equals[1] || may_be_empty);
}

static spmx_status add_pair(spmx_cli_pairs *pairs, const char *text) {
    size_t length = strcspn(text, "=");
    spmx_cli_pair *pair = &pairs->items[pairs->count++];
    SPMX_TRY(spmx_cli_allocate(&pair->name, length + 1, 1));
    memcpy(pair->name, text, length);
    pair->text = text + length + 1;
    return SPMX_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

static spmx_status add_distinct_pair(spmx_cli_pairs *pairs, const char *text, const char *what) {
    SPMX_TRY(add_pair(pairs, text));
    const char *name = pairs->items[pairs->count - 1].name, *const *first =
                                                                tsearch(name, &pairs->names, compare_names);
    if (!first)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory for the options");
    return *first == name ? SPMX_OK : spmx_fail(SPMX_INVALID, "the %s of %s is given twice", what, name);
}

static spmx_status read_output(const option_rule *rule, const char *text, void *member) {
    return is_pair(text, false) ? add_pair(member, text)
                                : spmx_fail(SPMX_INVALID, "-o takes %s, not '%s'", rule->value, text);
}

static spmx_status read_layout(const option_rule *rule, const char *text, void *member) {
    return is_pair(text, true) ? add_distinct_pair(member, text, "layout") : refuse(rule, rule->value, text);
}

static spmx_status read_dimension(const option_rule *rule, const char *text, void *member) {
    if (!is_pair(text, false) || !is_count(strchr(text, '=') + 1, &(int64_t){0}))
        return refuse(rule, "NAME=SIZE, with a whole number from 0", text);
    return add_distinct_pair(member, text, "size");
}

static spmx_status read_batch(const option_rule *rule, const char *text, void *member) {
    int64_t size = 0;
    if (((spmx_cli_pairs *)member)->count)
        return spmx_fail(SPMX_INVALID, "--batch is given twice; one dimension is cut into batches");
    if (!is_pair(text, false) || !is_count(strchr(text, '=') + 1, &size) || size == 0)
        return refuse(rule, "DIM=SIZE, with a whole number from 1", text);
    return add_pair(member, text);
}

static spmx_status read_plugin(const option_rule *rule, const char *text, void *member) {
    spmx_cli_pairs *plugins = member;
    return read_text(rule, text, (void *)&plugins->items[plugins->count++].text);
}

#define AT(member) offsetof(spmx_cli_options, member)
enum {
    RUN = SPMX_CLI_RUN | SPMX_CLI_EXPLAIN,
    LOADING = RUN | SPMX_CLI_INFO | SPMX_CLI_CONVERT,
    FIRST_RULE = 256
};

// clang-format off
static const option_rule rules[] = {
    {"output", "NAME=FILE", read_output, AT(outputs), RUN, "write an output to a file, not a summary to the terminal", false},
    {"mesh", "x=2,y=*", read_mesh, AT(mesh), RUN, "the axes over the ranks, in place of the program's", false},
    {"layout", "NAME=x,_", read_layout, AT(layouts), RUN, "a tensor's layout, in place of the program's", false},
    {"dim", "NAME=SIZE", read_dimension, AT(dimensions), RUN, "the size of a dimension", false},
    {"steps", "N|all", read_steps, AT(steps), RUN, "how many steps (default 1); all: while the {step} files exist", false},
    {"batch", "DIM=SIZE", read_batch, AT(batch), RUN, "stream the inputs whose first dimension is DIM, SIZE rows a step", false},
    {"epochs", "N", read_count, AT(epochs), RUN, "how many passes over those rows (default 1)", false},
    {"shuffle", NULL, read_flag, AT(shuffle), RUN, "give them a new order in each epoch, by --seed", false},
    {"until", "NAME", read_text, AT(until), RUN, "end after the first step in which this scalar output is not zero", false},
    {"log", "FILE.csv", read_text, AT(log), RUN, "write the scalar outputs of each step", false},
    {"seed", "N", read_seed, AT(seed), RUN, "for the random ops (default 0)", false},
    {"missing", "V", read_number, AT(missing), LOADING, "the number that an empty cell stands for", false},
    {"plugin", "FILE.so", read_plugin, AT(plugins), RUN | SPMX_CLI_OPS, "add the ops and expanders of a plugin; may be repeated", false},
    {"no-densify", NULL, read_flag, AT(no_densify), RUN, "refuse an op that would make a sparse operand dense", false},
    {"exchange", "auto|gather|pull|push|mixed", read_choice, AT(exchange), RUN, "how sparse products get rows from other ranks", false},
    {"reorder", "auto|always|never", read_choice, AT(reorder), RUN, "renumber constant sparse matrices internally, to save traffic and time", false},
    {"threads", "N", read_threads, AT(threads), RUN, "for each rank (default: the cores that it has to itself)", true},
    {"schedule", "auto|inline", read_choice, AT(scheduling), RUN, "inline keeps all work on the calling thread", true},
    {"affinity", "off|order|interval", read_choice, AT(affinity), RUN, "pin threads to consecutive or alternating cores", true},
    {"timeout", "SECONDS", read_seconds, AT(timeout), LOADING, "end the job if a rank waits this long for others", false},
    {"checkpoint", "DIR", read_text, AT(checkpoint), RUN, "save the variables at the end; resume if DIR holds them", false},
    {"checkpoint-every", "N", read_count, AT(checkpoint_every), RUN, "save them every N steps too", false},
    {"stats", "FILE.json", read_text, AT(stats), RUN, "write times, bytes exchanged and peak memory", false},
    {"profile", NULL, read_flag, AT(profile), RUN, "print where the time went, by line of the program", false},
    {"trace", "FILE.json", read_text, AT(trace), RUN, "write a timeline of all ranks, for Perfetto", false},
    {"ranks", "P", read_ranks, AT(ranks), SPMX_CLI_EXPLAIN, "plan for P ranks, in one process", false},
    {"dot", "FILE", read_text, AT(dot), SPMX_CLI_EXPLAIN, "draw the plan, for Graphviz", false},
    {"labels", "FILE", read_text, AT(labels), SPMX_CLI_CONVERT, "write the labels that renumber=true replaces", false},
    {"markdown", NULL, read_flag, AT(markdown), SPMX_CLI_OPS, "as a page of the manual", false},
    {"help", NULL, read_flag, AT(help), ~0U, NULL, false},
};
// clang-format on
enum { RULE_COUNT = sizeof rules / sizeof *rules, OUTPUT_RULE = 0, HELP_RULE = RULE_COUNT - 1 };

void spmx_cli_print_options(unsigned command_bit) {
    enum { HELP_COLUMN = 29 };
    for (const option_rule *rule = rules; rule < rules + RULE_COUNT; rule++) {
        if (!(rule->commands & command_bit) || !rule->help)
            continue;
        int used = printf("    %s--%s %s", rule == &rules[OUTPUT_RULE] ? "-o, " : "", rule->name,
                          rule->value ? rule->value : "");
        printf("%s%*s%s\n", used < HELP_COLUMN ? "" : "\n", HELP_COLUMN - (used < HELP_COLUMN ? used : 0), "",
               rule->help);
    }
}

static void share(spmx_cli_options *options, const char *text) {
    size_t size = strlen(text) + 1;
    memcpy(options->shared + options->shared_size, text, size);
    options->shared_size += size;
}

static spmx_status take_option(const spmx_cli_command *command, int index, const char *text,
                               spmx_cli_options *options) {
    const option_rule *rule = &rules[index];
    if (!(rule->commands & command->bit))
        return spmx_fail(SPMX_INVALID, "%s takes no --%s", command->name, rule->name);
    if (!rule->may_differ) {
        options->shared[options->shared_size++] = (char)(index + 1);
        share(options, rule->value ? text : "");
    }
    return rule->read(rule, text, (char *)options + rule->member);
}

/* The first operand, the program or the source, is not compared between ranks here. The library compares its
 * contents. */
static spmx_status take_operand(const spmx_cli_command *command, const char *text,
                                spmx_cli_options *options) {
    if (options->operands[0])
        share(options, text);
    for (int i = 0; i < 2; i++)
        if (command->operands[i] && !options->operands[i]) {
            options->operands[i] = text;
            return SPMX_OK;
        }
    if (!command->takes_sources)
        return spmx_fail(SPMX_INVALID, "%s has no use for '%s'", command->name, text);
    if (!is_pair(text, false))
        return spmx_fail(SPMX_INVALID, "write a source as NAME=SOURCE, not '%s'", text);
    return add_distinct_pair(&options->sources, text, "source");
}

static spmx_status take(const spmx_cli_command *command, int code, char **argv, spmx_cli_options *options) {
    if (code == 1)
        return take_operand(command, optarg, options);
    if (code == ':')
        return spmx_fail(SPMX_INVALID, "%s needs a value", argv[optind - 1]);
    if (code == '?' && optopt >= FIRST_RULE)
        return spmx_fail(SPMX_INVALID, "--%s takes no value", rules[optopt - FIRST_RULE].name);
    if (code == '?')
        return optopt ? spmx_fail(SPMX_INVALID, "unknown option -%c", optopt)
                      : spmx_fail(SPMX_INVALID, "unknown option %s", argv[optind - 1]);
    return take_option(command,
                       code == 'o'   ? OUTPUT_RULE
                       : code == 'h' ? HELP_RULE
                                     : code - FIRST_RULE,
                       optarg, options);
}

/* No list can be longer than the arguments. */
static spmx_status make_room(int argc, char **argv, spmx_cli_options *options) {
    size_t bytes = 0;
    for (int i = 0; i < argc; i++)
        bytes += 2 * strlen(argv[i]) + 2;
    SPMX_TRY(spmx_cli_allocate(&options->sources.items, (size_t)argc, sizeof(spmx_cli_pair)));
    SPMX_TRY(spmx_cli_allocate(&options->outputs.items, (size_t)argc, sizeof(spmx_cli_pair)));
    SPMX_TRY(spmx_cli_allocate(&options->layouts.items, (size_t)argc, sizeof(spmx_cli_pair)));
    SPMX_TRY(spmx_cli_allocate(&options->dimensions.items, (size_t)argc, sizeof(spmx_cli_pair)));
    SPMX_TRY(spmx_cli_allocate(&options->plugins.items, (size_t)argc, sizeof(spmx_cli_pair)));
    SPMX_TRY(spmx_cli_allocate(&options->batch.items, 1, sizeof(spmx_cli_pair)));
    return spmx_cli_allocate(&options->shared, bytes, 1);
}

spmx_status spmx_cli_parse(const spmx_cli_command *command, int argc, char **argv,
                           spmx_cli_options *options) {
    struct option known[RULE_COUNT + 1] = {0};
    for (int i = 0; i < RULE_COUNT; i++)
        known[i] = (struct option){rules[i].name, rules[i].value ? required_argument : no_argument, NULL,
                                   FIRST_RULE + i};
    *options = (spmx_cli_options){0};
    SPMX_TRY(make_room(argc, argv, options));
    share(options, command->name);
    for (int code; !options->help && (code = getopt_long(argc, argv, "-:o:h", known, NULL)) != -1;)
        SPMX_TRY(take(command, code, argv, options));
    if (options->help)
        return SPMX_OK;
    for (int i = optind; i < argc; i++) /* those after -- */
        SPMX_TRY(take_operand(command, argv[i], options));
    for (int i = 0; i < 2; i++)
        if (command->operands[i] && !options->operands[i])
            return spmx_fail(SPMX_INVALID, "%s needs a %s", command->name, command->operands[i]);
    options->steps_given = options->steps != 0;
    if (!options->steps_given)
        options->steps = options->until || options->batch.count ? SPMX_CLI_ALL_STEPS : 1;
    if ((options->epochs || options->shuffle) && !options->batch.count)
        return spmx_fail(SPMX_INVALID, "--%s needs --batch DIM=SIZE", options->epochs ? "epochs" : "shuffle");
    options->epochs += !options->epochs;
    if (options->checkpoint_every && !options->checkpoint)
        return spmx_fail(SPMX_INVALID, "--checkpoint-every needs --checkpoint");
    return SPMX_OK;
}

static void keep_name(void *name) {
    (void)name;
}

static void release_pairs(spmx_cli_pairs *pairs) {
    tdestroy(pairs->names, keep_name);
    for (int i = 0; i < pairs->count; i++)
        free(pairs->items[i].name);
    free(pairs->items);
}

void spmx_cli_options_release(spmx_cli_options *options) {
    release_pairs(&options->sources);
    release_pairs(&options->outputs);
    release_pairs(&options->layouts);
    release_pairs(&options->dimensions);
    release_pairs(&options->plugins);
    release_pairs(&options->batch);
    free(options->shared);
}
