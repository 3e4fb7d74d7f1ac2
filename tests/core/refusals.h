/* Makes whole families of calls, all of which must be refused with the same status. */
#ifndef DOLE_TESTS_REFUSALS_H
#define DOLE_TESTS_REFUSALS_H

#include "core.h"

void check_collectives_refused(dole_distributor *d, int status, const char *in_message);
void check_manager_calls_refused(dole_distributor *d, dole_kind kind, int status,
                                 const char *in_message);
void check_definitions_refused(dole_distributor *d, dole_kind kind, int status,
                               const char *in_message);
void check_task_calls_refused(dole_task *task, dole_kind kind);

#endif
