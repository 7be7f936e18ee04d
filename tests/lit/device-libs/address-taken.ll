; RUN: not opt -S -amdgpu-device-libs < %s 2>&1 | FileCheck %s

@table = global ptr @asks

declare i64 @__oclc_option_mask()

; CHECK: :[[#@LINE+1]]:12: error: taking the address of '@asks', which needs the option mask, is not supported
define i64 @asks() {
  %mask = call i64 @__oclc_option_mask()
  ret i64 %mask
}
