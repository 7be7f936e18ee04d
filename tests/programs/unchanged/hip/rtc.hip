// Flags: -lhiprtc
// hipRTC compiles a template while the program runs, and it is Wavesmith that generates the code.
#include <hip/hiprtc.h>

#include <cmath>
#include <string>

#include "check.h"

const char SOURCE[] = R"(
template <int POWER> __global__ void raise(float *values) { values[threadIdx.x] = powf(threadIdx.x, POWER) + OFFSET; }
)";

#define RTC(call) REQUIRE((call) == HIPRTC_SUCCESS)

int main() {
    hiprtcProgram program;
    const char *options[] = {"-DOFFSET=0.5f"}, *name;
    RTC(hiprtcCreateProgram(&program, "__global__ void k() { no_such_name; }", "bad.hip", 0, nullptr, nullptr));
    REQUIRE(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_ERROR_COMPILATION);
    size_t size;
    RTC(hiprtcGetProgramLogSize(program, &size));
    std::string log(size, 0);
    RTC(hiprtcGetProgramLog(program, log.data()));
    REQUIRE(log.find("no_such_name") != std::string::npos);

    RTC(hiprtcCreateProgram(&program, SOURCE, "raise.hip", 0, nullptr, nullptr));
    RTC(hiprtcAddNameExpression(program, "raise<3>"));
    RTC(hiprtcCompileProgram(program, 1, options));
    RTC(hiprtcGetLoweredName(program, "raise<3>", &name));
    RTC(hiprtcGetCodeSize(program, &size));
    std::string code(size, 0);
    RTC(hiprtcGetCode(program, code.data()));
    REQUIRE(code.find("Linker: ") == std::string::npos && code.find("clang version") == std::string::npos);

    hipModule_t module;
    hipFunction_t kernel;
    HIP(hipModuleLoadData(&module, code.data()));
    HIP(hipModuleGetFunction(&kernel, module, name));
    float *values = allocate<float>(16);
    void *arguments[] = {&values};
    HIP(hipModuleLaunchKernel(kernel, 1, 1, 1, 16, 1, 1, 0, nullptr, arguments, nullptr));
    std::vector<float> result = download(values, 16);
    for (int i = 0; i < 16; i++) REQUIRE(std::abs(result[i] - (i * i * i + 0.5f)) < 0.01f);
}
