; One lane makes host calls as ROCm's device libraries do. `cargo judges unchanged` runs the libraries themselves.

; RUN: wavesmith run %s --kernel print --grid 1 out:u32:1 | FileCheck %s --check-prefix=PRINT
; PRINT:      got -7
; PRINT-NEXT: {{^7$}}

; RUN: not wavesmith run %s --kernel print_and_trap --grid 1 2>&1 | FileCheck %s --check-prefix=TRAP
; TRAP:      error: the kernel trapped
; TRAP:      after it printed:
; TRAP-NEXT: got -7

; A block from the host is aligned, and is gone once it is freed.
; RUN: wavesmith run %s --kernel allocate --grid 1 out:u32:1 i32:0 | FileCheck %s --check-prefix=ALIGNED
; ALIGNED: {{^0$}}
; RUN: not wavesmith run %s --kernel allocate --grid 1 out:u32:1 i32:1 2>&1 | FileCheck %s --check-prefix=FREED
; FREED: error: use after free: write of 4 bytes

; The launch has one wave, so the buffer has one packet. The free stack keeps pointing to it.
define internal i64 @call_host(i32 %service, <4 x i64> %slots) {
entry:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %field = getelementptr i8, ptr addrspace(4) %hidden, i64 80
  %buffer = load ptr addrspace(1), ptr addrspace(4) %field
  %header = load ptr addrspace(1), ptr addrspace(1) %buffer
  %payloads = getelementptr i8, ptr addrspace(1) %buffer, i64 8
  %payload = load ptr addrspace(1), ptr addrspace(1) %payloads
  %free = getelementptr i8, ptr addrspace(1) %buffer, i64 24
  %packet = load i64, ptr addrspace(1) %free
  store <4 x i64> %slots, ptr addrspace(1) %payload, align 8
  store <2 x i64> <i64 0, i64 1>, ptr addrspace(1) %header, align 8
  %service_field = getelementptr i8, ptr addrspace(1) %header, i64 16
  store i32 %service, ptr addrspace(1) %service_field
  %control = getelementptr i8, ptr addrspace(1) %header, i64 20
  store i32 1, ptr addrspace(1) %control
  %ready = getelementptr i8, ptr addrspace(1) %buffer, i64 32
  store atomic i64 %packet, ptr addrspace(1) %ready release, align 8
  br label %spin

spin:
  %state = load atomic i32, ptr addrspace(1) %control acquire, align 4
  %is_answered = icmp eq i32 %state, 0
  br i1 %is_answered, label %done, label %spin

done:
  %answer = load i64, ptr addrspace(1) %payload
  ret i64 %answer
}

; The message has two parts: the control word and "got %d\n", and then the argument.
define internal i64 @print_number() {
  %descriptor = call i64 @call_host(i32 2, <4 x i64> <i64 65, i64 0, i64 u0x000A642520746F67, i64 0>)
  %last = or i64 %descriptor, 34
  %slots = insertelement <4 x i64> <i64 0, i64 4294967289, i64 0, i64 0>, i64 %last, i32 0
  %length = call i64 @call_host(i32 2, <4 x i64> %slots)
  ret i64 %length
}

define amdgpu_kernel void @print(ptr addrspace(1) %out) {
  %length = call i64 @print_number()
  %narrow = trunc i64 %length to i32
  store i32 %narrow, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @print_and_trap() {
  %length = call i64 @print_number()
  call void @llvm.trap()
  ret void
}

define amdgpu_kernel void @allocate(ptr addrspace(1) %out, i32 %frees) {
entry:
  %address = call i64 @call_host(i32 3, <4 x i64> <i64 0, i64 2097152, i64 0, i64 0>)
  %is_freed = icmp ne i32 %frees, 0
  br i1 %is_freed, label %free, label %use

free:
  %slots = insertelement <4 x i64> zeroinitializer, i64 %address, i32 0
  %ignored = call i64 @call_host(i32 3, <4 x i64> %slots)
  br label %use

use:
  %block = inttoptr i64 %address to ptr addrspace(1)
  store i32 1, ptr addrspace(1) %block
  %misalignment = and i64 %address, 2097151
  %narrow = trunc i64 %misalignment to i32
  store i32 %narrow, ptr addrspace(1) %out
  ret void
}
