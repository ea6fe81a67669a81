#include "mesh/mesh.h"

#include "core/memory.h"
#include "core/number.h"
#include "core/type.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

spmx_status spmx_mesh_duplicate(spmx_mesh *mesh, spmx_mesh **copy) {
    spmx_transport *transport = NULL;
    *copy = NULL;
    spmx_status status = spmx_allocate_zeros(&transport, 1, mesh->transport->ops->size);
    if (status == SPMX_OK)
        status = SPMX_NEW(*copy, 1);
    status = spmx_agree(mesh, status);
    if (status != SPMX_OK) {
        spmx_free(transport);
        spmx_free(*copy);
        *copy = NULL;
        return status;
    }
    mesh->transport->ops->duplicate(mesh->transport, transport);
    **copy = *mesh;
    (*copy)->transport = transport;
    (*copy)->bytes_sent = (*copy)->messages_sent = 0;
    transport->mesh = *copy;
    return SPMX_OK;
}

spmx_status spmx_mesh_open(spmx_transport *transport, spmx_mesh **mesh) {
    spmx_mesh borrowed = {.transport = transport,
                          .rank = transport->rank,
                          .size = transport->size,
                          .axis_count = 1,
                          .axes = {{"x", transport->size, 1}},
                          .largest_message = 1 << 30};
    return spmx_conclude(&borrowed, spmx_mesh_duplicate(&borrowed, mesh));
}

void spmx_mesh_close(spmx_mesh *mesh) {
    if (!mesh)
        return;
    mesh->transport->ops->close(mesh->transport);
    spmx_free(mesh->transport);
    spmx_free(mesh);
}

/* Reads `name=size` and what separates it from the next; a size of `*` is left as 0. */
static const char *read_axis(const char *text, spmx_axis *axis) {
    int used = 0;
    int64_t size = 0;
    if (sscanf(text, " %63[^=,. ] = %n", axis->name, &used) != 1 || !used ||
        isdigit((unsigned char)axis->name[0]) || strcmp(axis->name, "_") == 0)
        return NULL;
    text += used;
    bool rest = *text == '*';
    text = rest ? text + 1 : spmx_parse_integer(text, text + strlen(text), &size);
    if (!text || (!rest && (size < 1 || size > INT32_MAX)))
        return NULL;
    axis->size = (int)size;
    text += strspn(text, " ");
    return *text == '\0' ? text : *text == ',' && text[1] ? text + 1 : NULL;
}

static spmx_status read_axes(const char *text, spmx_mesh *mesh) {
    mesh->axis_count = 0;
    do {
        if (mesh->axis_count == SPMX_MAX_AXES)
            return spmx_fail(SPMX_UNSUPPORTED, "a mesh has %d axes at most", SPMX_MAX_AXES);
        spmx_axis *axis = &mesh->axes[mesh->axis_count++];
        text = read_axis(text, axis);
        if (!text)
            return spmx_fail(SPMX_INVALID, "write axes as NAME=SIZE or NAME=*, as in x=2,y=*");
        for (const spmx_axis *other = mesh->axes; other < axis; other++) {
            if (strcmp(other->name, axis->name) == 0)
                return spmx_fail(SPMX_INVALID, "axis %s is given twice", axis->name);
            if (other->size == 0 && axis->size == 0)
                return spmx_fail(SPMX_INVALID, "only one axis may be *");
        }
    } while (*text);
    return SPMX_OK;
}

static spmx_status fit_axes(spmx_mesh *mesh) {
    int64_t sizes[SPMX_MAX_AXES];
    spmx_axis *rest = NULL;
    for (int a = 0; a < mesh->axis_count; a++) {
        sizes[a] = spmx_max(mesh->axes[a].size, 1);
        rest = mesh->axes[a].size ? rest : &mesh->axes[a];
    }
    int64_t stated = spmx_product(sizes, mesh->axis_count);
    if (rest ? mesh->size % stated != 0 : mesh->size != stated)
        return spmx_fail(SPMX_INVALID, "it needs %s%" PRId64 " ranks, but the job has %d",
                         rest ? "a multiple of " : "", stated, mesh->size);
    if (rest)
        rest->size = mesh->size / (int)stated;
    for (int a = mesh->axis_count - 1, stride = 1; a >= 0; stride *= mesh->axes[a--].size)
        mesh->axes[a].stride = stride;
    return SPMX_OK;
}

spmx_status spmx_mesh_shape(spmx_mesh *mesh, const char *text) {
    spmx_mesh shaped = *mesh;
    spmx_status status = read_axes(text, &shaped);
    if (status == SPMX_OK)
        status = fit_axes(&shaped);
    if (status == SPMX_OK)
        *mesh = shaped;
    return spmx_fail_at(status, "mesh %s", text);
}

spmx_label spmx_mesh_text(const spmx_mesh *mesh) {
    spmx_label label = {""};
    for (int a = 0; a < mesh->axis_count; a++)
        spmx_label_add(&label, "%s%s=%d", a ? "," : "", mesh->axes[a].name, mesh->axes[a].size);
    return label;
}

spmx_axes spmx_mesh_axes(const spmx_mesh *mesh) {
    spmx_axes axes = 0;
    for (int a = 0; a < mesh->axis_count; a++)
        axes |= (spmx_axes)(mesh->axes[a].size > 1) << a;
    return axes;
}

int spmx_mesh_span(const spmx_mesh *mesh, spmx_axes axes) {
    int span = 1;
    for (int a = 0; a < mesh->axis_count; a++)
        span *= axes >> a & 1 ? mesh->axes[a].size : 1;
    return span;
}

int spmx_mesh_project(const spmx_mesh *mesh, int rank, spmx_axes axes) {
    int projected = 0;
    for (int a = 0; a < mesh->axis_count; a++)
        if (axes >> a & 1)
            projected += rank / mesh->axes[a].stride % mesh->axes[a].size * mesh->axes[a].stride;
    return projected;
}
