//! Exports and interpolation. `table/mod.rs` explains the rows.
//!
//! The numbers of the 16-bit `Vintrp` rows are those of VOP3, which is their only encoding.

#[rustfmt::skip]
macro_rules! graphics_rows { ($($earlier:tt)*) => { memory_rows! { $($earlier)*
Export {
    Exp "exp" [Gfx6 0, Gfx90a GONE, Gfx12 0 "export", Gfx125 GONE] [] [V_ANY V_ANY V_ANY V_ANY] [SIDE_EFFECTS];
}
Vintrp {
    VInterpP1F32 "v_interp_p1_f32" [Gfx6 0, Gfx90a GONE, Gfx11 GONE] [V_F32] [V_F32] [READS_M0];
    VInterpP2F32 "v_interp_p2_f32" [Gfx6 1, Gfx90a GONE, Gfx11 GONE] [V_F32] [V_F32] [READS_M0 READS_DESTINATION];
    VInterpMovF32 "v_interp_mov_f32" [Gfx6 2, Gfx90a GONE, Gfx11 GONE] [V_F32] [] [READS_M0];
    VInterpP1llF16 "v_interp_p1ll_f16" [Gfx8 628, Gfx90a GONE, Gfx10 834, Gfx11 GONE] [V_F32] [V_F32] [READS_M0];
    VInterpP1lvF16 "v_interp_p1lv_f16" [Gfx8 629, Gfx90a GONE, Gfx10 835, Gfx11 GONE] [V_F32] [V_F32 V_F32] [READS_M0];
    VInterpP2LegacyF16 "v_interp_p2_legacy_f16" [Gfx9 630, Gfx90a GONE, Gfx10 GONE] [V_F16] [V_F32 V_F32] [READS_M0];
    VInterpP2F16 "v_interp_p2_f16" [Gfx8 630, Gfx9 631, Gfx90a GONE, Gfx10 858, Gfx11 GONE] [V_F16] [V_F32 V_F32] [READS_M0];
}
Vinterp {
    VInterpP10F32 "v_interp_p10_f32" [Gfx11 0, Gfx125 GONE] [V_F32] [V_F32 V_F32 V_F32] [];
    VInterpP20F32 "v_interp_p2_f32" [Gfx11 1, Gfx125 GONE] [V_F32] [V_F32 V_F32 V_F32] [];
    VInterpP10F16F32 "v_interp_p10_f16_f32" [Gfx11 2, Gfx125 GONE] [V_F32] [V_F16 V_F32 V_F16] [];
    VInterpP2F16F32 "v_interp_p2_f16_f32" [Gfx11 3, Gfx125 GONE] [V_F16] [V_F16 V_F32 V_F32] [];
    VInterpP10RtzF16F32 "v_interp_p10_rtz_f16_f32" [Gfx11 4, Gfx125 GONE] [V_F32] [V_F16 V_F32 V_F16] [];
    VInterpP2RtzF16F32 "v_interp_p2_rtz_f16_f32" [Gfx11 5, Gfx125 GONE] [V_F16] [V_F16 V_F32 V_F32] [];
}
Ldsdir {
    LdsParamLoad "lds_param_load" [Gfx11 0, Gfx12 0 "ds_param_load", Gfx125 GONE] [V_B32] [] [READS_M0];
    LdsDirectLoad "lds_direct_load" [Gfx11 1, Gfx12 1 "ds_direct_load", Gfx125 GONE] [V_B32] [] [READS_M0 SIDE_EFFECTS];
}
} } }
