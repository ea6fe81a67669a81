/* Shares a text's records among the ranks. Each rank gets one unbroken run, so that entries keep the file's
 * order, and sums of repeats their bits, on any number of ranks. */
#include "io/formats/gzip.h"
#include "io/formats/text.h"
#include "mesh/exchange.h"

typedef struct reading {
    spmx_text *text;
    spmx_record_parser *parse;
    void *context;
    int64_t lines;     /* that this rank got past */
    spmx_status fault; /* on the line after those */
    bool at_the_end;   /* the fault lies after the lines of all ranks instead */
    bool gave_up;      /* there was no room for this rank's records, so it left some unread */
} reading;

/* Ignores a line that is too long while looking for a record's start. The rank that parses that line reports
 * it. */
static spmx_status leave_long_lines(spmx_status status) {
    return status == SPMX_UNSUPPORTED ? SPMX_OK : status;
}

/* Goes to the first line that starts at `offset` or later. */
static spmx_status seek_line(spmx_text *text, int64_t offset) {
    spmx_span skipped;
    spmx_text_seek(text, offset - (offset != text->body));
    return leave_long_lines(spmx_text_take(text, offset, &skipped));
}

/* Works out whether the lines up to `stop` end within quotes, for both ways in which they may start. */
static spmx_status trace_quotes(spmx_text *text, int64_t stop, bool ends_quoted[2]) {
    bool malformed = false;
    for (spmx_span lines;;) {
        SPMX_TRY(spmx_text_take(text, stop, &lines));
        if (lines.at == lines.end)
            return SPMX_OK;
        for (int way = 0; way < 2; way++)
            ends_quoted[way] = spmx_ends_quoted(lines, &text->dialect, ends_quoted[way], &malformed);
    }
}

static spmx_status skip_quoted(spmx_text *text, int64_t stop) {
    for (bool quoted = true, malformed = false; quoted && text->offset + text->used < stop;) {
        spmx_span line;
        SPMX_TRY(spmx_text_take(text, text->offset + text->used + 1, &line));
        quoted = line.at < line.end && spmx_ends_quoted(line, &text->dialect, true, &malformed);
    }
    return SPMX_OK;
}

/* Collective: goes to the first record that starts at `start` or later. */
static spmx_status seek_record(spmx_text *text, bool quotes, int64_t start, int64_t stop) {
    spmx_mesh *mesh = text->source->mesh;
    SPMX_TRY(seek_line(text, start));
    if (!quotes || mesh->size == 1)
        return SPMX_OK;
    int64_t first_line = text->offset + text->used;
    bool mine[2] = {false, true}, (*all)[2] = NULL, quoted = false;
    SPMX_TRY(leave_long_lines(trace_quotes(text, stop, mine)));
    SPMX_TRY(SPMX_POOL_NEW(&text->source->pool, all, mesh->size));
    SPMX_TRY(spmx_gather_all(mesh, mine, all, sizeof mine));
    for (int rank = 0; rank < mesh->rank; rank++)
        quoted = all[rank][quoted];
    spmx_text_seek(text, first_line);
    return quoted ? leave_long_lines(skip_quoted(text, stop)) : SPMX_OK;
}

/* Parses the next piece of this rank's share of an uncompressed text. Returns whether to go on. A short text
 * is read whole even if it is larger than declared, so that the message can give its size. */
static bool parse_piece(reading *r, int64_t start, int64_t stop) {
    spmx_text *text = r->text;
    spmx_span records;
    r->fault = spmx_text_take(text, stop, &records);
    if (r->fault != SPMX_OK || records.at == records.end)
        return false;
    r->fault = r->parse(r->context, records, &r->lines);
    r->gave_up = text->taken > text->room && text->source->file.size > SPMX_TEXT_PIECE;
    int64_t done = spmx_min(text->offset + text->used, stop) - start;
    spmx_source_progress(text->source, (double)done / (double)(stop - start));
    return r->fault == SPMX_OK && !r->gave_up;
}

/* Rank 0 reads alone for one piece, and then for as long as the text looks far larger than its declaration
 * allows. If it is, the other ranks need not scan their shares for where their records start. */
static void read_ahead(reading *r, int64_t stop) {
    spmx_text *text = r->text;
    double bytes = (double)(text->source->file.size - text->body);
    spmx_text_seek(text, text->body);
    while (parse_piece(r, text->body, stop) &&
           (double)text->taken * bytes >
               2 * (double)text->room * (double)(text->offset + text->used - text->body))
        continue;
}

/* A record belongs to the rank in whose share of the bytes it starts. */
static spmx_status read_plain(reading *r) {
    spmx_text *text = r->text;
    spmx_mesh *mesh = text->source->mesh;
    int64_t bytes = spmx_max(text->source->file.size - text->body, 0);
    int64_t start = text->body + spmx_share(bytes, mesh->rank, mesh->size);
    int64_t stop = text->body + spmx_share(bytes, mesh->rank + 1, mesh->size);
    if (mesh->rank == 0)
        read_ahead(r, stop);
    int64_t stopped = r->fault != SPMX_OK || r->gave_up, reached = text->offset + text->used;
    SPMX_TRY(spmx_reduce(mesh, &stopped, 1, SPMX_REDUCE_MAX));
    if (stopped)
        return SPMX_OK;
    bool quotes = text->dialect.quotes;
    text->dialect.quotes = false; /* Until it is known where a record starts, there are only lines. */
    spmx_status status = seek_record(text, quotes, start, stop);
    text->dialect.quotes = quotes;
    SPMX_TRY(status);
    if (mesh->rank == 0)
        spmx_text_seek(text, reached);
    while (parse_piece(r, start, stop))
        continue;
    return SPMX_OK;
}

/* Collective: the `bytes` at records->at go from rank 0 to `owner`. */
static spmx_status hand_over(spmx_mesh *mesh, int owner, int64_t bytes, spmx_buffer *inbox,
                             spmx_span *records) {
    spmx_parcel sent = {owner, 0, bytes}, received = {0, 0, bytes};
    spmx_manifest sends = {.count = mesh->rank == 0, .parcels = &sent, .end = bytes};
    spmx_manifest receives = {.count = mesh->rank == owner, .parcels = &received, .end = bytes};
    spmx_transfer transfer = {.sends = &sends, .receives = &receives, .from = records->at, .unit = 1};
    if (mesh->rank == owner) {
        SPMX_TRY(spmx_buffer_reserve(inbox, &transfer.to, bytes, 1));
        *records = (spmx_span){transfer.to, (const char *)transfer.to + bytes};
    }
    return spmx_exchange(mesh, &transfer, 1);
}

/* Rank 0 unpacks, and each piece goes to the rank in whose share of the compressed bytes it starts. */
static spmx_status read_packed(reading *r, spmx_buffer *inbox) {
    enum { STOPPED, FULL, TAKEN, BYTES, UNPACKED, WORDS };
    bool full = false;
    spmx_text *text = r->text;
    spmx_mesh *mesh = text->source->mesh;
    if (mesh->rank == 0)
        spmx_text_seek(text, text->body);
    for (double done = 0;;) {
        int64_t news[WORDS] = {[STOPPED] = r->fault != SPMX_OK, [FULL] = full, [TAKEN] = text->taken};
        spmx_span records = {0};
        spmx_status unpacking = SPMX_OK;
        if (mesh->rank == 0 && r->fault == SPMX_OK) {
            unpacking = spmx_text_take(text, INT64_MAX, &records);
            news[BYTES] = unpacking == SPMX_OK ? records.end - records.at : 0;
            news[UNPACKED] = spmx_gzip_consumed(text->packed);
        }
        SPMX_TRY(spmx_reduce(mesh, news, WORDS, SPMX_REDUCE_SUM));
        if (!news[STOPPED] && unpacking != SPMX_OK) {
            r->fault = unpacking;
            r->at_the_end = true;
        }
        r->gave_up = !news[STOPPED] && news[BYTES] && news[FULL];
        if (news[STOPPED] || !news[BYTES] || news[FULL])
            return SPMX_OK;
        full = news[TAKEN] > text->room;
        int owner = (int)spmx_min((int64_t)(done * mesh->size), mesh->size - 1);
        if (owner > 0)
            SPMX_TRY(hand_over(mesh, owner, news[BYTES], inbox, &records));
        if (mesh->rank == owner)
            r->fault = r->parse(r->context, records, &r->lines);
        done = (double)news[UNPACKED] / (double)text->source->file.size;
        spmx_source_progress(text->source, done);
    }
}

/* Collective. `before` lines fall to earlier ranks, which is known only if all have read theirs. */
static spmx_status report_quoted_break(spmx_text *text, int64_t before, spmx_status fault) {
    int64_t least[2] = {text->quoted_break ? text->body_lines + before + text->quoted_break : INT64_MAX,
                        fault == SPMX_OK && !text->source->outgrown};
    SPMX_TRY(spmx_reduce(text->source->mesh, least, 2, SPMX_REDUCE_MIN));
    if (least[0] < INT64_MAX)
        spmx_text_doubt_quotes(text, least[1] ? least[0] : 0);
    return SPMX_OK;
}

spmx_status spmx_text_read(spmx_text *text, spmx_record_parser *parse, void *context, spmx_status *fault) {
    reading r = {.text = text, .parse = parse, .context = context};
    spmx_buffer inbox = {0};
    int64_t before = 0, total = 0;
    text->source->fault_line = text->quoted_break = 0;
    spmx_status status = text->packed ? read_packed(&r, &inbox) : read_plain(&r);
    spmx_buffer_release(&inbox);
    SPMX_TRY(status);
    SPMX_TRY(spmx_prefix_sum(text->source->mesh, r.gave_up, &before, &total));
    text->source->outgrown = total > 0;
    if (before > 0) /* An earlier rank left lines unread, so a fault here has no known line. */
        r.fault = SPMX_OK;
    SPMX_TRY(spmx_prefix_sum(text->source->mesh, r.lines, &before, &total));
    *fault = spmx_text_fault(text, text->body_lines + (r.at_the_end ? total : before + r.lines) + 1, r.fault);
    return text->doubts_quotes ? report_quoted_break(text, before, r.fault) : SPMX_OK;
}
