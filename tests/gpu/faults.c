// Stands between Wavesmith's GPU path and its HSA library. It counts what is not given back, aborts if memory is freed
// under a running kernel, and fails as the environment says:
//
//   FAULTS_LIBRARY   the library behind this one
//   FAULTS_CALL      the number, from 1, of the call that is to fail
//   FAULTS_CORRUPT   if set, one bit of whatever is read back is wrong
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { OUT_OF_RESOURCES = 0x1008 };

// Every parameter of these functions is an integer or a pointer, and none has more than eight.
typedef uint64_t Word;
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h
#define FORWARD(name) ((Word(*)(PARAMETERS))find(#name))(a, b, c, d, e, f, g, h)

static int calls, held, users, is_running;
static Word last_allocation;

static void *find(const char *name) { return dlsym(dlopen(getenv("FAULTS_LIBRARY"), RTLD_NOW), name); }

static int fails(void) { return ++calls == (getenv("FAULTS_CALL") ? atoi(getenv("FAULTS_CALL")) : 0); }

#define INFALLIBLE(name) Word name(PARAMETERS) { return FORWARD(name); }
#define FALLIBLE(name, on_success)                                \
    uint32_t name(PARAMETERS) {                                   \
        uint32_t status = fails() ? OUT_OF_RESOURCES : FORWARD(name); \
        if (status == 0) { on_success; }                          \
        return status;                                            \
    }
// What is given back is freed even in the call that is to fail, since a client cannot do more than ask.
#define RELEASING(name, before)                    \
    uint32_t name(PARAMETERS) {                    \
        before;                                    \
        assert((uint32_t)FORWARD(name) == 0);      \
        return fails() ? OUT_OF_RESOURCES : 0;     \
    }

FALLIBLE(hsa_init, users++)
RELEASING(hsa_shut_down, if (--users == 0) fprintf(stderr, "faults: %d held after %d calls\n", held, calls + 1))
INFALLIBLE(hsa_status_string)
FALLIBLE(hsa_system_get_info, )
FALLIBLE(hsa_amd_register_system_event_handler, )
FALLIBLE(hsa_iterate_agents, )
FALLIBLE(hsa_agent_get_info, )
FALLIBLE(hsa_agent_iterate_isas, )
FALLIBLE(hsa_isa_get_info_alt, )
FALLIBLE(hsa_amd_agent_iterate_memory_pools, )
FALLIBLE(hsa_amd_memory_pool_get_info, )
FALLIBLE(hsa_amd_memory_pool_allocate, held++; last_allocation = *(Word *)d)
RELEASING(hsa_amd_memory_pool_free, held--; assert(!is_running))
FALLIBLE(hsa_amd_agents_allow_access, )
// The client fills a buffer as soon as it has it, so any other copy reads one back.
FALLIBLE(hsa_memory_copy, if (a != last_allocation && c > 0 && getenv("FAULTS_CORRUPT")) *(char *)a ^= 1)
FALLIBLE(hsa_code_object_reader_create_from_memory, held++)
RELEASING(hsa_code_object_reader_destroy, held--)
FALLIBLE(hsa_executable_create_alt, held++)
FALLIBLE(hsa_executable_load_agent_code_object, )
FALLIBLE(hsa_executable_freeze, )
FALLIBLE(hsa_executable_get_symbol_by_name, )
FALLIBLE(hsa_executable_symbol_get_info, )
RELEASING(hsa_executable_destroy, held--; assert(!is_running))
FALLIBLE(hsa_queue_create, held++)
RELEASING(hsa_queue_destroy, held--; is_running = 0)
FALLIBLE(hsa_signal_create, held++)
RELEASING(hsa_signal_destroy, held--; assert(!is_running))
INFALLIBLE(hsa_signal_store_screlease)

Word hsa_queue_add_write_index_relaxed(PARAMETERS) {
    is_running = 1;
    return FORWARD(hsa_queue_add_write_index_relaxed);
}

Word hsa_signal_wait_scacquire(PARAMETERS) {
    Word value = FORWARD(hsa_signal_wait_scacquire);
    is_running &= value != 0;
    return value;
}
