//! Checks our declarations against the runtime's headers, by compiling C.

use std::process::Command;

use wavesmith_loader::DispatchPacket;

use super::c_types::same_type;
use super::sys;

const PACKET_IN_C: &str = "
int main(void) {
    hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER
            | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
            | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
        .setup = 3 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
        .workgroup_size_x = 4, .workgroup_size_y = 5, .workgroup_size_z = 6,
        .grid_size_x = 7, .grid_size_y = 8, .grid_size_z = 9,
        .private_segment_size = 10, .group_segment_size = 11,
        .kernel_object = 12, .kernarg_address = (void *)13, .completion_signal = {14},
    };
    return fwrite(&packet, sizeof packet, 1, stdout) != 1;
}";

/// What the program prints, or what the compiler does.
fn compile_and_run(claims: &[String]) -> Result<Vec<u8>, String> {
    let headers = ["stdio", "stddef", "hsa/hsa", "hsa/hsa_ext_amd", "hsa/amd_hsa_queue"];
    let mut text = headers.map(|name| format!("#include <{name}.h>\n")).concat();
    text.extend(claims.iter().map(|claim| format!("_Static_assert({claim}, \"\");\n")));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("claims.c"), text + PACKET_IN_C).unwrap();
    let compiled = Command::new("cc").args(["claims.c", "-o", "claims"]).current_dir(&folder).output().unwrap();
    if !compiled.status.success() {
        return Err(String::from_utf8_lossy(&compiled.stderr).into_owned());
    }
    Ok(Command::new(folder.path().join("claims")).output().unwrap().stdout)
}

#[test]
#[ignore = "needs libhsa-runtime-dev"]
fn every_declaration_and_the_packet_agree_with_the_headers() {
    let claims = [sys::claims_of_constants(), sys::claims_of_structures(), sys::claims_of_functions()].concat();
    let packet = DispatchPacket {
        dimensions: 3,
        work_group_size: [4, 5, 6],
        grid_size: [7, 8, 9],
        private_segment_size: 10,
        group_segment_size: 11,
        kernel_object: 12,
        kernarg_address: 13,
    };
    assert_eq!(compile_and_run(&claims).unwrap_or_else(|log| panic!("{log}")), packet.to_bytes(14));
    let wrong = same_type::<unsafe extern "C" fn(sys::hsa_signal_t, u64) -> ()>("&hsa_signal_store_screlease");
    assert!(compile_and_run(&[wrong]).unwrap_err().contains("static assertion failed"));
}
