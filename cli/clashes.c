/* Finds out whether a report would replace a file that the job reads or writes, under whatever name. */
#include "cli/report.h"
#include "cli/run.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, MOST_DIGITS = 18 };

/* Where a file is or will be. */
typedef struct place {
    struct stat folder;
    char name[NAME_MAX + 1];
} place;

typedef struct search {
    const char *option, *path; /* of the report */
    place place;
    int64_t steps;
} search;

/* Follows links, also to a file that is yet to be made. False if the folder does not exist. */
static bool locate(const char *path, place *found) {
    char current[2 * PATH_MAX], folder[2 * PATH_MAX], link[PATH_MAX];
    ssize_t length = 0;
    snprintf(current, sizeof current, "%s", path);
    for (int hops = 0; hops < MOST_LINKS && (length = readlink(current, link, sizeof link)) > 0; hops++) {
        memcpy(folder, current, sizeof folder);
        snprintf(current, sizeof current, "%s/%.*s", link[0] == '/' ? "" : dirname(folder), (int)length,
                 link);
    }
    memcpy(folder, current, sizeof folder);
    snprintf(found->name, sizeof found->name, "%s", basename(current));
    return stat(dirname(folder), &found->folder) == 0;
}

static bool same_folder(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_report(const search *s, const char *path) {
    place other;
    return path && locate(path, &other) && same_folder(&other.folder, &s->place.folder) &&
           strcmp(other.name, s->place.name) == 0;
}

static bool is_in_checkpoint(const search *s, const char *checkpoint) {
    static const char *const its_files[] = {"manifest.json", "spmx-*.safetensors", "spmx*.lock"};
    struct stat folder;
    bool named = false;
    for (size_t i = 0; i < sizeof its_files / sizeof *its_files; i++)
        named |= fnmatch(its_files[i], s->place.name, 0) == 0;
    return named && stat(checkpoint, &folder) == 0 && same_folder(&folder, &s->place.folder);
}

/* A file's name may hold colons too, so each colon is tried as the start of a key. A generator's name has no
 * dot, and no format follows it. */
static bool address_is_report(const search *s, const char *address) {
    char path[PATH_MAX];
    for (size_t length = strcspn(address, ":");; length += 1 + strcspn(address + length + 1, ":")) {
        snprintf(path, sizeof path, "%.*s", (int)length, address);
        if (((strchr(path, '.') || strcasestr(address, "format=")) && is_report(s, path)) ||
            is_in_checkpoint(s, path))
            return true;
        if (!address[length])
            return false;
    }
}

/* Checks whether `pattern`, with {step} filled in, names the report in any step. That step's number would
 * appear in `name`, so each run of digits there is tried. */
static spmx_status try_steps(const search *s, const char *pattern, const char *name, bool *clash) {
    for (; *name; name++) {
        int64_t step = 0;
        for (int i = 0; i < MOST_DIGITS && isdigit((unsigned char)name[i]); i++) {
            char *address = NULL;
            step = 10 * step + (name[i] - '0');
            SPMX_TRY(spmx_cli_fill_in_step(pattern, step, &address));
            *clash |= (s->steps == SPMX_CLI_ALL_STEPS || step < s->steps) && address_is_report(s, address);
            free(address);
        }
    }
    return SPMX_OK;
}

static spmx_status refuse(const search *s, const char *what, const char *name) {
    return spmx_fail(SPMX_INVALID, "%s %s would replace %s%s; give it a file of its own", s->option, s->path,
                     what, name);
}

static spmx_status check_addresses(const search *s, const spmx_cli_pairs *pairs, const char *what) {
    for (const spmx_cli_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        bool clash = address_is_report(s, pair->text);
        if (spmx_cli_is_per_step(pair->text)) {
            SPMX_TRY(try_steps(s, pair->text, s->path, &clash));
            SPMX_TRY(try_steps(s, pair->text, s->place.name, &clash));
        }
        if (clash)
            return refuse(s, what, pair->name);
    }
    return SPMX_OK;
}

spmx_status spmx_cli_refuse_clash(const spmx_cli_options *options, const char *option, const char *path) {
    const char *const reports[][2] = {{"--stats", options->stats},
                                      {"--trace", options->trace},
                                      {"--dot", options->dot},
                                      {"--log", options->log}};
    search s = {.option = option, .path = path, .steps = options->steps};
    if (!locate(path, &s.place))
        return SPMX_OK;
    if (is_report(&s, options->operands[0]))
        return refuse(&s, "the program", "");
    for (int i = 0; i < options->plugins.count; i++)
        if (is_report(&s, options->plugins.items[i].text))
            return refuse(&s, "a plugin", "");
    for (size_t i = 0; i < sizeof reports / sizeof *reports; i++)
        if (strcmp(reports[i][0], option) != 0 && is_report(&s, reports[i][1]))
            return refuse(&s, "the file of ", reports[i][0]);
    if (options->checkpoint &&
        (is_report(&s, options->checkpoint) || is_in_checkpoint(&s, options->checkpoint)))
        return refuse(&s, "part of checkpoint ", options->checkpoint);
    SPMX_TRY(check_addresses(&s, &options->sources, "the source of "));
    return check_addresses(&s, &options->outputs, "the output ");
}
