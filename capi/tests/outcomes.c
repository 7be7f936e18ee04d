// Passes a pointer inside a structure, uses a variable, and reads what a launch gave.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wavesmith.h>

static const char IR[] =
    "@total = protected addrspace(1) externally_initialized global i32 1\n"
    "define amdgpu_kernel void @add({ ptr addrspace(1), i64 } %span) {\n"
    "  %values = extractvalue { ptr addrspace(1), i64 } %span, 0\n"
    "  %index = extractvalue { ptr addrspace(1), i64 } %span, 1\n"
    "  %place = getelementptr i32, ptr addrspace(1) %values, i64 %index\n"
    "  %value = load i32, ptr addrspace(1) %place\n"
    "  %old = atomicrmw add ptr addrspace(1) @total, i32 %value monotonic\n"
    "  ret void\n"
    "}\n"
    "define amdgpu_kernel void @race() {\n"
    "  %group = call i32 @llvm.amdgcn.workgroup.id.x()\n"
    "  store i32 %group, ptr addrspace(1) @total\n"
    "  ret void\n"
    "}\n";

static void check(WavesmithError *error) {
    if (error) {
        fprintf(stderr, "%s\n", wavesmith_error_message(error));
        exit(1);
    }
}

static void require_refusal(WavesmithError *error) {
    assert(wavesmith_error_kind(error) == WAVESMITH_ERROR_REFUSED);
    wavesmith_error_free(error);
}

int main(void) {
    WavesmithDevice *device;
    WavesmithBytes *code;
    WavesmithProgram *program;
    WavesmithBuffer *buffer;
    WavesmithOptions options = {.mcpu = "gfx942", .for_checks = true};
    int32_t values[] = {5, 2}, total = 40;
    check(wavesmith_device_open("emulator", &device));
    check(wavesmith_device_set_timing(device, true));
    check(wavesmith_compile(IR, strlen(IR), &options, &code));
    check(wavesmith_program_load(device, wavesmith_bytes_data(code), wavesmith_bytes_size(code), &program));
    check(wavesmith_buffer_new(device, values, sizeof values, &buffer));

    uint64_t size, span[] = {wavesmith_buffer_address(buffer), 1};
    check(wavesmith_variable_find(program, "total", NULL, &size));
    assert(size == sizeof total);
    require_refusal(wavesmith_variable_find(program, "sum", NULL, &size));
    require_refusal(wavesmith_variable_write(program, "total", values, sizeof values));
    check(wavesmith_variable_write(program, "total", &total, sizeof total));

    WavesmithOutcome *outcome;
    WavesmithArgument argument = {.value = span, .size = sizeof span};
    WavesmithLaunch launch = {.kernel = "add", .grid = {1}, .arguments = &argument, .argument_count = 1};
    check(wavesmith_launch_with_outcome(program, &launch, &outcome));
    assert(wavesmith_outcome_instructions(outcome) > 0);
    assert(wavesmith_outcome_cycles(outcome) > wavesmith_outcome_instructions(outcome));
    assert(wavesmith_bytes_size(wavesmith_outcome_printed(outcome)) == 0);
    assert(strcmp(wavesmith_outcome_reports(outcome), "[]") == 0);
    wavesmith_outcome_free(outcome);
    check(wavesmith_variable_read(program, "total", &total, sizeof total));
    printf("total %d\n", total);

    WavesmithLaunch race = {.kernel = "race", .grid = {2}, .block = {1}};
    check(wavesmith_launch_with_outcome(program, &race, &outcome));
    assert(strstr(wavesmith_outcome_reports(outcome), "\"check\":\"global-race\""));
    wavesmith_outcome_free(outcome);
    require_refusal(wavesmith_device_set_checks(device, "nonsense=off", NULL));
    check(wavesmith_device_set_checks(device, "global-race=error", NULL));
    WavesmithError *error = wavesmith_launch(program, &race, NULL);
    assert(strstr(wavesmith_error_reports(error), "\"severity\":\"error\""));
    wavesmith_error_free(error);
    check(wavesmith_device_set_checks(device, "global-race=error", "global-race:race"));
    check(wavesmith_launch(program, &race, NULL));

    wavesmith_buffer_free(buffer);
    wavesmith_program_free(program);
    wavesmith_bytes_free(code);
    wavesmith_device_free(device);
    return 0;
}
