/* Template: the gather-reduce of rows stored as STORED, with one function for each size of panel. */

#define G(name) JOIN(name, STORED_SUFFIX)
#define PANEL(name, how, vectors)                                                                            \
    static void G(name)(const spmx_gather *g, const panel *p) {                                              \
        F(gather_panel)(g, p, how, STORED, vectors);                                                         \
    }

PANEL(sum_0, SUM, 0)
PANEL(sum_1, SUM, 1)
PANEL(sum_2, SUM, 2)
#if IS_FLOAT
PANEL(sum_3, SUM, 3)
PANEL(sum_4, SUM, 4)
PANEL(sum_5, SUM, 5)
PANEL(sum_6, SUM, 6)
PANEL(sum_7, SUM, 7)
PANEL(sum_8, SUM, 8)
#if VECTOR_REGISTERS == 32
PANEL(sum_16, SUM, 16)
#endif
#endif
PANEL(min_0, MIN, 0)
PANEL(min_1, MIN, 1)
PANEL(min_2, MIN, 2)
PANEL(min_3, MIN, 3)
PANEL(min_4, MIN, 4)
PANEL(max_0, MAX, 0)
PANEL(max_1, MAX, 1)
PANEL(max_2, MAX, 2)
PANEL(max_3, MAX, 3)
PANEL(max_4, MAX, 4)

static void G(gather_plain_sum)(const spmx_gather *g) {
    static panel_kernel *const kernels[] = {
        G(sum_0),
        G(sum_1),
        G(sum_2),
#if IS_FLOAT
        G(sum_3),
        G(sum_4),
        G(sum_5),
        G(sum_6),
        G(sum_7),
        G(sum_8),
#if VECTOR_REGISTERS == 32
        [16] = G(sum_16),
#endif
#endif
    };
#if IS_FLOAT
    if (STORED == DTYPE && g->width == 1 && g->start && g->first < g->last) {
        F(gather_column)(g);
        return;
    }
#endif
    gather_panels(g, kernels, sizeof kernels / sizeof *kernels - 1, F(stored_size)(STORED), sizeof(T));
}

static void G(gather_sum)(const spmx_gather *g) {
#if IS_FLOAT
    if (g->start && !g->all_short) {
        F(gather_any_rows)(g, G(gather_plain_sum), F(stored_size)(STORED));
        return;
    }
#endif
    G(gather_plain_sum)(g);
}

static void G(gather_min)(const spmx_gather *g) {
    static panel_kernel *const kernels[] = {G(min_0), G(min_1), G(min_2), G(min_3), G(min_4)};
    if (STORED == DTYPE && g->width == 1 && g->start)
        F(extreme_column)(MIN, g);
    else
        gather_panels(g, kernels, 4, F(stored_size)(STORED), sizeof(T));
}

static void G(gather_max)(const spmx_gather *g) {
    static panel_kernel *const kernels[] = {G(max_0), G(max_1), G(max_2), G(max_3), G(max_4)};
    if (STORED == DTYPE && g->width == 1 && g->start)
        F(extreme_column)(MAX, g);
    else
        gather_panels(g, kernels, 4, F(stored_size)(STORED), sizeof(T));
}

#undef G
#undef PANEL
#undef STORED
#undef STORED_SUFFIX
