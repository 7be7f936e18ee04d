//! The layouts of matrix products that Triton's kernels do not show.

use super::*;

/// Sets `count` registers from `first` on.
fn filled(first: u32, count: u32, value: &str) -> String {
    (first..first + count).map(|number| format!("v_mov_b32 v{number}, {value} /")).collect()
}

#[test]
fn each_row_of_the_result_is_where_the_manuals_put_it() {
    // With a row's number all through A, and ones in B, each element of the result is 16 times its row.
    let factors = format!(
        "v_and_b32 v2, 15, v0 / v_mul_lo_u32 v2, 0x01010101, v2 / {} {}",
        filled(8, 4, "v2"),
        filled(12, 4, "0x01010101")
    );
    for (id, operands, rows_in_second_register) in [
        ("gfx1100", "v[16:23], v[8:11], v[12:15]", &[2, 3][..]),
        ("gfx1100 wave64", "v[16:19], v[8:11], v[12:15]", &[4, 5, 6, 7]),
        ("gfx1201", "v[16:23], v[8:9], v[12:13]", &[1, 9]),
        ("gfx1201 wave64", "v[16:19], v8, v12", &[1, 9, 5, 13]),
    ] {
        let lanes = lanes_of(id, &format!("{factors} v_wmma_i32_16x16x16_iu8 {operands}, 0 / v_mov_b32 v1, v17"));
        assert_eq!(lanes, rows_in_second_register.iter().flat_map(|row| [16 * row; 16]).collect::<Vec<_>>(), "{id}");
    }
}

#[test]
fn modifiers_choose_signs_and_halves() {
    let ones = filled(8, 8, "-1");
    let halves = filled(8, 8, "0x3c003c00") + &filled(16, 8, "0x44001234");
    for (id, before, product, expected) in [
        (
            "gfx1201",
            &ones,
            "v_wmma_i32_16x16x16_iu8 v[16:23], v[8:9], v[10:11], 1 neg_lo:[1,0,0]",
            (1 - 16 * 255) as u32,
        ),
        ("gfx1201", &ones, "v_wmma_i32_16x16x32_iu4 v[16:23], v[8:9], v[10:11], 0 neg_lo:[1,1,0]", 32),
        (
            "gfx1100",
            &halves,
            "v_wmma_f16_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[16:23] op_sel:[0,0,1]",
            0x4d00_1234,
        ),
        (
            "gfx1100",
            &halves,
            "v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], 1.0 neg_lo:[1,0,0] neg_hi:[1,0,0]",
            (-15f32).to_bits(),
        ),
    ] {
        assert_eq!(lanes_of(id, &format!("{before} {product} / v_mov_b32 v1, v16")), [expected; 32], "{product}");
    }
}

#[test]
fn indices_say_which_elements_a_sparse_matrix_has() {
    let before =
        filled(8, 2, "0x01010101") + &filled(12, 4, "0x08040201") + &filled(16, 8, "1") + "v_mov_b32 v2, 0xeeee4444";
    // Eight times two of the four bytes of B: the first two, or the last two.
    for (key, expected) in [(0, 1 + 8 * 3), (1, 1 + 8 * 12)] {
        let product = format!("v_swmmac_i32_16x16x32_iu8 v[16:23], v[8:9], v[12:15], v2 index_key:{key}");
        assert_eq!(lanes_of("gfx1201", &format!("{before} / {product} / v_mov_b32 v1, v16")), [expected; 32]);
    }
}

#[test]
fn gfx11_needs_the_factors_in_every_sixteen_lanes() {
    let with =
        |value| verdict("gfx1100", &(filled(8, 4, value) + "v_wmma_i32_16x16x16_iu8 v[16:23], v[8:11], v[8:11], 0"));
    assert_eq!([with("1"), with("v0")], [None, Some(MatrixOperand)]);
}
