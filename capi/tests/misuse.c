// Each mistake must come back as an error, whose kind, location and message are printed.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <wavesmith.h>

static void show(WavesmithError *error) {
    const char *file = wavesmith_error_file(error);
    printf("%u %s %u %u %.32s\n", wavesmith_error_kind(error), file ? file : "-", wavesmith_error_line(error),
           wavesmith_error_column(error), error ? wavesmith_error_message(error) : "no error");
    assert(strstr(wavesmith_error_message(error), wavesmith_error_reason(error)));
    wavesmith_error_free(error);
}

int main(void) {
    WavesmithOptions options = {.mcpu = "gfx900"};
    WavesmithBytes *code = NULL;
    WavesmithDevice *device;
    WavesmithProgram *program;
    WavesmithBuffer *buffer;
    char bytes[8];
    show(wavesmith_compile("\n  nonsense", 11, &options, &code));
    show(wavesmith_compile("", 0, NULL, &code));
    show(wavesmith_device_open("emulator", &device));
    show(wavesmith_program_load(device, "\177ELF", 4, &program));
    show(wavesmith_buffer_new(device, NULL, (size_t)-1, &buffer));
    show(wavesmith_buffer_new(device, NULL, 4, &buffer));
    wavesmith_device_free(device);
    show(wavesmith_buffer_read(buffer, bytes, 8));
    wavesmith_buffer_free(buffer);
    wavesmith_bytes_free(code);
    return 0;
}
