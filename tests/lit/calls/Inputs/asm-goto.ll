define void @f() {
  callbr void asm "s_branch ${0:l}", "!i"() to label %next [label %taken]
next:
  ret void
taken:
  ret void
}
