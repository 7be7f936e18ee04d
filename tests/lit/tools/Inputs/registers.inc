.set next_vgpr, 0

// Names the next `count` VGPRs.
.macro allocate name:req, count=1
  .if next_vgpr + \count > 8
    .error "out of VGPRs"
  .endif
  \name = next_vgpr
  next_vgpr = next_vgpr + \count
.endm
