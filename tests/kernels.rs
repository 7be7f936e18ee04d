//! Each `kernels/NAME.ll` runs `@k` as one work-group of 64, and must give the values in `NAME.expected`, on the
//! processors that its line `; Processors:` names, or else on one of each kind. RDNA runs two waves of 32, unless the
//! name ends in `w64`. A kernel whose values depend on the wave's size has those for 32 in `NAME.wave32.expected`.

mod common;

use std::path::Path;

use common::{wavesmith, words};
use wavesmith_isa::Processor;

/// Neighbours take different routes, so this order gives every route to both sizes of wave.
const PROCESSORS: &str = "gfx600 gfx701 gfx803 gfx900 gfx908 gfx90a gfx942 gfx950 \
    gfx1010 gfx1010w64 gfx1030w64 gfx1030 gfx1100 gfx1100w64 gfx1201w64 gfx1201 gfx1250";
const ROUTES: [&str; 4] =
    ["compile -O2", "llc -O0 -verify-machineinstrs", "compile -O0", "llc -O2 -verify-machineinstrs"];

fn results(code_object: &[u8]) -> Result<Vec<u8>, String> {
    let outcome = wavesmith(&words("run - --kernel k --grid 64 --block 64 --lds 256 --strict out:u32:64"), code_object);
    if outcome.code == Some(0) { Ok(outcome.stdout) } else { Err(outcome.stderr) }
}

fn expected_values(kernel: &Path, processor: &str) -> String {
    let is_wave32 = !processor.ends_with("w64") && Processor::named(processor).unwrap().wave_size == 32;
    let for_wave32 = kernel.with_extension("wave32.expected");
    let path = if is_wave32 && for_wave32.exists() { for_wave32 } else { kernel.with_extension("expected") };
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn every_kernel_gives_its_values_by_every_route() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels")).unwrap();
    let kernels: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "ll").collect();
    assert!(!kernels.is_empty());
    let mut faults = Vec::new();
    for path in kernels {
        let source = std::fs::read(&path).unwrap();
        let named = str::from_utf8(&source).unwrap().lines().find_map(|line| line.strip_prefix("; Processors:"));
        // Of the usual processors, all but gfx900 take one pair of routes or the other.
        let cases = words(named.unwrap_or(PROCESSORS)).into_iter().enumerate().flat_map(|(index, processor)| {
            let routes =
                if processor == "gfx900" || named.is_some() { &ROUTES[..] } else { &ROUTES[index % 2 * 2..][..2] };
            let target = format!("--mcpu {}", processor.replace("w64", " --mattr +wavefrontsize64"));
            routes.iter().map(move |route| (processor, format!("{route} {target}"), format!("asm {target}")))
        });
        for (processor, route, assembler) in cases {
            let mut outcome = wavesmith(&words(&route), &source);
            if route.starts_with("llc") && outcome.code == Some(0) {
                outcome = wavesmith(&words(&assembler), &outcome.stdout);
            }
            let found = if outcome.code == Some(0) { results(&outcome.stdout) } else { Err(outcome.stderr) };
            let found = found.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            if found.as_deref().map(words) != Ok(words(&expected_values(&path, processor))) {
                faults.push(format!("{} by {route}: {found:?}", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Keeps `count` vector and `count` scalar values live at once, then sums their products.
fn kernel_with_live_values(count: u32, attributes: &str) -> String {
    let mut text = format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{\n");
    text += "%id = call i32 @llvm.amdgcn.workitem.id.x()\n%sum0 = add i32 0, 0\n";
    for index in 0..count {
        text += &format!("%v{index} = call i32 asm sideeffect \"v_add_u32 $0, {index}, $1\", \"=v,v\"(i32 %id)\n");
        text += &format!("%s{index} = call i32 asm sideeffect \"s_mov_b32 $0, {index}\", \"=s\"()\n");
    }
    for index in 0..count {
        text += &format!(
            "%p{index} = call i32 asm sideeffect \"v_mul_lo_u32 $0, $1, $2\", \"=v,v,s\"(i32 %v{index}, i32 %s{index})\n"
        );
        text += &format!("%sum{} = add i32 %sum{index}, %p{index}\n", index + 1);
    }
    text + &format!(
        "%slot = getelementptr i32, ptr addrspace(1) %out, i32 %id\nstore i32 %sum{count}, ptr addrspace(1) %slot\nret void\n}}"
    )
}

#[test]
fn all_256_vgprs_are_used_before_anything_spills() {
    for (count, spills) in [(240, false), (1500, true)] {
        let source = kernel_with_live_values(count, "\"amdgpu-flat-work-group-size\"=\"1,64\"");
        let text = wavesmith(&words("llc -mcpu=gfx900 -verify-machineinstrs"), source.as_bytes()).text();
        assert_eq!(text.contains("Folded Spill"), spills);
        let vgprs: u32 = text.split("; NumVgprs: ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        assert!((240..=256).contains(&vgprs), "{vgprs}");
        let expected: Vec<String> =
            (0..64).map(|id| (0..count).map(|index| (id + index) * index).sum::<u32>().to_string()).collect();
        let found = results(&wavesmith(&["asm"], text.as_bytes()).bytes()).unwrap();
        assert_eq!(words(str::from_utf8(&found).unwrap()), expected);
    }
}
