/* Variables, and the ticket lock that orders their users; holding it is called having the turn. A caller
 * draws a ticket for all of its variables at once, so any two queues agree on who is first, and there is no
 * deadlock. Only rank 0 draws, so all ranks have the same queues. */
#include "runtime/variable.h"

#include "runtime/reordering.h"

struct spmx_variable {
    atomic_int references;
    spmx_context *context;
    int64_t serial; /* the same on every rank, and unlike that of the context's other variables */
    spmx_tensor *tensor;
    /* Under the context's turn_lock. */
    int64_t next_ticket, serving;
    bool held;
};

spmx_status spmx_variable_new(spmx_context *context, spmx_tensor *tensor, spmx_variable **variable) {
    *variable = NULL;
    SPMX_TRY(spmx_agree(context->mesh, SPMX_OK));
    int64_t serial = ++context->variables_made;
    SPMX_TRY(SPMX_NEW(*variable, 1));
    **variable = (spmx_variable){
        .references = 1, .context = context, .serial = serial, .tensor = spmx_tensor_retain(tensor)};
    return SPMX_OK;
}

spmx_variable *spmx_variable_retain(spmx_variable *variable) {
    atomic_fetch_add(&variable->references, 1);
    return variable;
}

void spmx_variable_release(spmx_variable *variable) {
    if (!variable || atomic_fetch_sub(&variable->references, 1) > 1)
        return;
    spmx_tensor_release(variable->tensor);
    spmx_free(variable);
}

spmx_context *spmx_variable_context(const spmx_variable *variable) {
    return variable->context;
}

spmx_status spmx_variable_check_same(spmx_mesh *mesh, const spmx_variable *variable) {
    return spmx_check_same(mesh, (uint64_t)variable->serial, "the variable");
}

static void draw_tickets(spmx_variable *const *variables, int count, int64_t *tickets) {
    pthread_mutex_lock(&variables[0]->context->turn_lock);
    for (int i = 0; i < count; i++)
        tickets[i] = variables[i]->next_ticket;
    for (int i = 0; i < count; i++)
        variables[i]->next_ticket = tickets[i] + 1;
    pthread_mutex_unlock(&variables[0]->context->turn_lock);
}

bool spmx_variables_contended(const spmx_mesh *mesh, spmx_variable *const *variables, int count) {
    return count > 0 && variables[0]->context->concurrent && mesh->size > 1;
}

spmx_status spmx_variables_acquire(spmx_mesh *mesh, spmx_variable *const *variables, int count,
                                   int64_t *tickets) {
    if (spmx_variables_contended(mesh, variables, count))
        SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    spmx_variables_take_turn(mesh, variables, count, tickets);
    return SPMX_OK;
}

/* A ticket once drawn has to be served on every rank, so nothing here may fail. */
void spmx_variables_take_turn(spmx_mesh *mesh, spmx_variable *const *variables, int count, int64_t *tickets) {
    if (count == 0)
        return;
    spmx_context *context = variables[0]->context;
    bool shared = spmx_variables_contended(mesh, variables, count);
    if (!shared || mesh->rank == 0)
        draw_tickets(variables, count, tickets);
    if (shared) {
        int bytes = count * (int)sizeof *tickets;
        mesh->transport->ops->broadcast(mesh->transport, tickets, bytes, 0);
        spmx_count_collective(mesh, mesh->rank == 0 ? (int64_t)bytes * (mesh->size - 1) : 0);
    }
    pthread_mutex_lock(&context->turn_lock);
    for (int i = 0; i < count; i++)
        while (variables[i]->serving != tickets[i])
            pthread_cond_wait(&context->turn_ended, &context->turn_lock);
    for (int i = 0; i < count; i++)
        variables[i]->held = true;
    pthread_mutex_unlock(&context->turn_lock);
}

void spmx_variables_yield(spmx_variable *const *variables, int count) {
    if (count == 0)
        return;
    spmx_context *context = variables[0]->context;
    pthread_mutex_lock(&context->turn_lock);
    for (int i = 0; i < count; i++) {
        variables[i]->serving += variables[i]->held;
        variables[i]->held = false;
    }
    pthread_cond_broadcast(&context->turn_ended);
    pthread_mutex_unlock(&context->turn_lock);
}

spmx_tensor *spmx_variable_tensor(const spmx_variable *variable) {
    return variable->tensor;
}

void spmx_variable_replace(spmx_variable *variable, spmx_tensor *tensor) {
    spmx_tensor_release(variable->tensor);
    variable->tensor = tensor;
}

spmx_status spmx_variable_reorder(spmx_mesh *mesh, spmx_variable *variable, const spmx_ordering *ordering,
                                  const spmx_layout *layout) {
    return spmx_reorder_in_place(mesh, &variable->tensor, ordering, layout);
}

spmx_tensor *spmx_variable_snapshot(spmx_variable *variable) {
    spmx_context *context = variable->context;
    pthread_mutex_lock(&context->turn_lock);
    while (variable->held)
        pthread_cond_wait(&context->turn_ended, &context->turn_lock);
    spmx_tensor *snapshot = spmx_tensor_retain(variable->tensor);
    pthread_mutex_unlock(&context->turn_lock);
    return snapshot;
}
