/* Wavesmith: an AMD GPU code generator and emulator. Made by cbindgen from capi/src/lib.rs.
 *
 * A function that can fail gives NULL on success, and otherwise an error for wavesmith_error_free; its outputs are then
 * untouched. Each handle is freed once, in any order; freeing NULL does nothing. Any thread may use any handle.
 * Strings are UTF-8. A pointer must be valid for its size, and may be NULL only where that is said or the size is 0. */

#ifndef WAVESMITH_H
#define WAVESMITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WAVESMITH_CODE_OBJECT 0

#define WAVESMITH_ASSEMBLY 1

#define WAVESMITH_RELOCATABLE 2

// The JSON of `wavesmith report`.
#define WAVESMITH_REPORT 3

// An input is malformed, or uses something that is not supported.
#define WAVESMITH_ERROR_INPUT 1

// The request cannot be carried out: an unknown processor or a NULL pointer, for example.
#define WAVESMITH_ERROR_REFUSED 2

// Wavesmith has a bug.
#define WAVESMITH_ERROR_INTERNAL 3

// A code object or a bundle cannot be loaded.
#define WAVESMITH_ERROR_CODE_OBJECT 4

// The name, the sizes or the arguments of a launch do not fit the kernel.
#define WAVESMITH_ERROR_LAUNCH 5

// The device cannot do what was asked.
#define WAVESMITH_ERROR_DEVICE 6

// A kernel ran for too long on a GPU, and was stopped.
#define WAVESMITH_ERROR_TIME_LIMIT 7

// The emulator stopped a kernel that did something wrong, or that used up its budget.
#define WAVESMITH_ERROR_FAULT 8

typedef struct WavesmithBuffer WavesmithBuffer;

// A sequence of bytes. A zero follows them, which the size does not count.
typedef struct WavesmithBytes WavesmithBytes;

typedef struct WavesmithDevice WavesmithDevice;

typedef struct WavesmithError WavesmithError;

// What a launch gave.
typedef struct WavesmithOutcome WavesmithOutcome;

typedef struct WavesmithProgram WavesmithProgram;

// The options of wavesmith_compile. All zeros ask for a code object, at -O2, for the processor that the IR names.
typedef struct WavesmithOptions {
  // The processor, such as "gfx1100", or "gfx90a,gfx1100" for a bundle. May be NULL.
  const char *mcpu;
  // Target features, such as "+wavefrontsize64". May be NULL.
  const char *mattr;
  // WAVESMITH_CODE_OBJECT, WAVESMITH_ASSEMBLY, WAVESMITH_RELOCATABLE or WAVESMITH_REPORT.
  uint32_t output;
  // Compile at -O0.
  bool unoptimised;
  // Make a line table from the IR's debug locations.
  bool line_table;
  // Keep undefined values and overruns of arrays visible to the emulator's checks.
  bool for_checks;
} WavesmithOptions;

// One argument of a kernel. It is `buffer` if that is set, or else the `size` bytes at `value` if that is set, or else
// `size` bytes of LDS. If all three are zero, it is a null pointer.
typedef struct WavesmithArgument {
  const struct WavesmithBuffer *buffer;
  const void *value;
  uint32_t size;
} WavesmithArgument;

typedef struct WavesmithLaunch {
  // The kernel's name. May be NULL if the program has only one kernel.
  const char *kernel;
  // The size of the grid in work-items, with zeros after the last dimension.
  uint32_t grid[3];
  // The size of a work-group, in the same form. All zeros let Wavesmith choose one.
  uint32_t block[3];
  uint32_t dynamic_lds_bytes;
  const struct WavesmithArgument *arguments;
  size_t argument_count;
} WavesmithLaunch;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The whole text of the error, to show to a person. Like the other strings of an error, it is valid until the error is
// freed.
const char *wavesmith_error_message(const struct WavesmithError *error);

// One of the WAVESMITH_ERROR_ constants, or 0 if `error` is NULL. Later versions may add kinds.
uint32_t wavesmith_error_kind(const struct WavesmithError *error);

// What went wrong, without the location and the source line that the message adds.
const char *wavesmith_error_reason(const struct WavesmithError *error);

// The file that the error is in, or NULL if it has none. The IR given to wavesmith_compile is called `<ir>`.
const char *wavesmith_error_file(const struct WavesmithError *error);

// The line in that file, counted from 1, or 0 if the error has none.
uint32_t wavesmith_error_line(const struct WavesmithError *error);

// The column in that line, in bytes and counted from 1, or 0 if the error has none.
uint32_t wavesmith_error_column(const struct WavesmithError *error);

// All that the checks reported of a failed launch, as a JSON array that starts with this error. Other errors give `[]`.
const char *wavesmith_error_reports(const struct WavesmithError *error);

void wavesmith_error_free(struct WavesmithError *error);

// The bytes, followed by a zero so that text can be used as a string.
const char *wavesmith_bytes_data(const struct WavesmithBytes *bytes);

size_t wavesmith_bytes_size(const struct WavesmithBytes *bytes);

void wavesmith_bytes_free(struct WavesmithBytes *bytes);

// Compiles LLVM IR, as text or bitcode.
struct WavesmithError *wavesmith_compile(const void *ir,
                                         size_t size,
                                         const struct WavesmithOptions *options,
                                         struct WavesmithBytes **output);

// Opens a device. `name` is "emulator", "gpu" or "gpu:N".
struct WavesmithError *wavesmith_device_open(const char *name, struct WavesmithDevice **device);

// The processor to give as `mcpu`. The emulator runs code for any processor, and answers "gfx900".
struct WavesmithError *wavesmith_device_target(const struct WavesmithDevice *device, struct WavesmithBytes **target);

// Replaces the settings of the emulator's checks. `severities` is a list such as "global-race=error,hazard=off", and
// `suppressions` is the text of a suppression file. Either may be NULL.
struct WavesmithError *wavesmith_device_set_checks(const struct WavesmithDevice *device,
                                                   const char *severities,
                                                   const char *suppressions);

// Sets whether later launches on the emulator get modelled cycles.
struct WavesmithError *wavesmith_device_set_timing(const struct WavesmithDevice *device, bool timing);

void wavesmith_device_free(struct WavesmithDevice *device);

// Loads a code object or a bundle, which need not outlive the call.
struct WavesmithError *wavesmith_program_load(const struct WavesmithDevice *device,
                                              const void *code,
                                              size_t size,
                                              struct WavesmithProgram **program);

// Finds a variable that the code object exports. Either output may be NULL.
struct WavesmithError *wavesmith_variable_find(const struct WavesmithProgram *program,
                                               const char *name,
                                               uint64_t *address,
                                               uint64_t *size);

// Copies the variable's first `size` bytes out.
struct WavesmithError *wavesmith_variable_read(const struct WavesmithProgram *program,
                                               const char *name,
                                               void *bytes,
                                               size_t size);

// Copies `size` bytes to the start of the variable.
struct WavesmithError *wavesmith_variable_write(const struct WavesmithProgram *program,
                                                const char *name,
                                                const void *bytes,
                                                size_t size);

void wavesmith_program_free(struct WavesmithProgram *program);

// Allocates a buffer with a copy of `contents`, or with zeros if that is NULL.
struct WavesmithError *wavesmith_buffer_new(const struct WavesmithDevice *device,
                                            const void *contents,
                                            size_t size,
                                            struct WavesmithBuffer **buffer);

// The address that kernels see, for a pointer in a structure or in another buffer. It is 0 if `buffer` is NULL.
uint64_t wavesmith_buffer_address(const struct WavesmithBuffer *buffer);

// Copies the buffer's first `size` bytes out.
struct WavesmithError *wavesmith_buffer_read(const struct WavesmithBuffer *buffer, void *bytes, size_t size);

// Copies `size` bytes to the start of the buffer.
struct WavesmithError *wavesmith_buffer_write(const struct WavesmithBuffer *buffer, const void *bytes, size_t size);

void wavesmith_buffer_free(struct WavesmithBuffer *buffer);

// Runs a kernel to its end. `printed` gets what it wrote with printf, and may be NULL.
struct WavesmithError *wavesmith_launch(const struct WavesmithProgram *program,
                                        const struct WavesmithLaunch *launch,
                                        struct WavesmithBytes **printed);

// Runs a kernel as wavesmith_launch does, and gives all that is known of the run.
struct WavesmithError *wavesmith_launch_with_outcome(const struct WavesmithProgram *program,
                                                     const struct WavesmithLaunch *launch,
                                                     struct WavesmithOutcome **outcome);

// What the kernel wrote with printf. The bytes belong to the outcome.
const struct WavesmithBytes *wavesmith_outcome_printed(const struct WavesmithOutcome *outcome);

// The instructions that the emulator executed, summed over the waves. It is 0 on a GPU.
uint64_t wavesmith_outcome_instructions(const struct WavesmithOutcome *outcome);

// The modelled cycles on one compute unit, or 0 without wavesmith_device_set_timing.
uint64_t wavesmith_outcome_cycles(const struct WavesmithOutcome *outcome);

// The warnings of the checks, as a JSON array. It is valid until the outcome is freed.
const char *wavesmith_outcome_reports(const struct WavesmithOutcome *outcome);

void wavesmith_outcome_free(struct WavesmithOutcome *outcome);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WAVESMITH_H */
