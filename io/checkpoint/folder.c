#include "io/checkpoint/folder.h"

#include "io/disk.h"
#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "spmx-"
enum { MANIFEST_TRIES = 5 };

void spmx_folder_release(spmx_folder *folder) {
    spmx_lock_release(folder->lock);
    spmx_contents_release(&folder->contents);
    *folder = (spmx_folder){.mesh = folder->mesh, .path = folder->path};
}

spmx_label spmx_shard_name(uint64_t id, int64_t number) {
    spmx_label name = {""};
    spmx_label_add(&name, PREFIX "%016" PRIx64 "-%" PRId64 ".safetensors", id, number);
    return name;
}

spmx_label spmx_draft_name(uint64_t id) {
    spmx_label name = {""};
    spmx_label_add(&name, PREFIX "%016" PRIx64 ".draft", id);
    return name;
}

/* Finds the next shard or draft: a name that is exactly as a save would spell it. */
static const char *next_file(DIR *listing, bool draft, uint64_t *id) {
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *rest = NULL;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        *id = strtoull(entry->d_name + strlen(PREFIX), &rest, 16);
        int64_t number = *rest ? strtoll(rest + 1, NULL, 10) : 0;
        spmx_label ours = draft ? spmx_draft_name(*id) : spmx_shard_name(*id, spmx_max(number, 0));
        if (strcmp(entry->d_name, ours.text) == 0)
            return entry->d_name;
    }
    return NULL;
}

static spmx_status check_no_orphans(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ? SPMX_OK : spmx_disk_fail("open the folder");
    spmx_status status = SPMX_OK;
    uint64_t id = 0;
    for (const char *name; status == SPMX_OK && (name = next_file(listing, false, &id));)
        if (faccessat(dirfd(listing), spmx_draft_name(id).text, F_OK, 0) != 0)
            status = spmx_fail(SPMX_INVALID,
                               "it is damaged: %s is there, but " SPMX_MANIFEST_NAME " is missing", name);
    closedir(listing);
    return status;
}

static spmx_status read_whole(const spmx_file *file, spmx_pool *pool, spmx_string *text) {
    char *bytes = NULL;
    if (file->size > SPMX_LONGEST_CONTENTS)
        return spmx_fail(SPMX_UNSUPPORTED, "it is longer than the limit of %s",
                         spmx_bytes_text(SPMX_LONGEST_CONTENTS).text);
    SPMX_TRY(SPMX_POOL_NEW(pool, bytes, file->size));
    *text = (spmx_string){bytes, file->size};
    return spmx_file_read(file, 0, bytes, file->size);
}

/* An NFS 4 client with a delegation trusts its cached name of a file until the server recalls it. The server
 * does not if the file is replaced through another mount with the same client id. Listing the folder
 * refreshes the cache. */
static void renew_names(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    while (readdir(listing))
        continue;
    closedir(listing);
}

static spmx_status try_manifest(const char *folder, spmx_pool *pool, spmx_string *text) {
    char path[PATH_MAX];
    struct stat about;
    spmx_file file = {0};
    *text = (spmx_string){0};
    SPMX_TRY(spmx_path_print(path, "%s/" SPMX_MANIFEST_NAME, folder));
    spmx_disk_refresh(path);
    renew_names(folder);
    if (lstat(path, &about) != 0)
        return errno == ENOENT ? check_no_orphans(folder) : spmx_disk_fail("open the folder");
    spmx_status status = spmx_file_open_local(path, &file);
    if (status == SPMX_OK)
        status = read_whole(&file, pool, text);
    spmx_file_close(&file);
    return spmx_fail_at(status, SPMX_MANIFEST_NAME);
}

/* Another job's rename may fall between two looks at the folder or, on NFS, take away a file that is open. A
 * real fault comes back each time. */
spmx_status spmx_folder_read_manifest(const char *folder, spmx_pool *pool, spmx_string *text) {
    spmx_status status = try_manifest(folder, pool, text);
    for (int tries = 1; status != SPMX_OK && tries < MANIFEST_TRIES; tries++)
        status = try_manifest(folder, pool, text);
    return status;
}

static spmx_status make_one(const char *path) {
    char parent[PATH_MAX];
    if (access(path, F_OK) == 0)
        return SPMX_OK;
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return spmx_disk_fail("make the folder");
    SPMX_TRY(spmx_path_print(parent, "%s/..", path));
    int descriptor = open(parent, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? SPMX_OK : spmx_disk_settle(&descriptor);
}

spmx_status spmx_folder_make(const char *folder) {
    char path[PATH_MAX];
    spmx_disk_refresh(folder);
    for (size_t length = 1; length <= strlen(folder); length++)
        if (folder[length] == '/' || !folder[length]) {
            SPMX_TRY(spmx_path_print(path, "%.*s", (int)length, folder));
            SPMX_TRY(make_one(path));
        }
    return access(folder, W_OK | X_OK) == 0 ? SPMX_OK : spmx_disk_fail("write in the folder");
}

void spmx_folder_clean(const char *folder, const uint64_t *kept) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    bool cleared = true; /* Drafts go last: shards without one would look like a lost manifest. */
    for (int drafts = 0; drafts < 2 && cleared; drafts++, rewinddir(listing)) {
        uint64_t id = 0;
        for (const char *name; (name = next_file(listing, drafts, &id));)
            if (!kept || id != *kept)
                cleared &= unlinkat(dirfd(listing), name, 0) == 0;
    }
    closedir(listing);
}
