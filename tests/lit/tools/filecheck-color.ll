; FileCheck's -color is its own flag, though llc ignores one of that name.
; RUN: echo other | not FileCheck -color %s --check-prefix=ABSENT 2>&1 | FileCheck %s
; ABSENT: wanted
; CHECK: [1;31merror:
