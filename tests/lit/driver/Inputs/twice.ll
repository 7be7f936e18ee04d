define i32 @twice(i32 %x) "target-cpu"="gfx900" {
  %doubled = shl i32 %x, 1
  ret i32 %doubled
}
