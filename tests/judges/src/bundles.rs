//! Checks that we and `clang-offload-bundler` read each other's bundles, that we read those in Debian's rocRAND, and
//! that the example which loads one through HIP compiles.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::tools::{self, INSTALL, llvm, output};

const TARGETS: [&str; 3] = ["gfx900", "gfx90a:xnack-", "gfx1100"];
const HOST_ID: &str = "host-x86_64-unknown-linux-gnu-";
const DEVICE_ID_PREFIX: &str = "hipv4-amdgcn-amd-amdhsa--";
const SOURCE: &str =
    "extern \"C\" __attribute__((global)) void triple(int *data) { data[__builtin_amdgcn_workitem_id_x()] *= 3; }";

struct Fixture {
    binary: PathBuf,
    folder: PathBuf,
}

pub fn judge(options: &Options) -> Result<bool> {
    ensure!(
        Path::new(llvm("clang-offload-bundler").get_program()).exists(),
        "clang-offload-bundler is missing; {INSTALL}"
    );
    let fixture = Fixture { binary: tools::wavesmith()?, folder: tools::work_directory("bundles")? };
    std::fs::write(fixture.folder.join("triple.hip"), SOURCE)?;
    let results = [fixture.exchange(), fixture.rocrand(options.selection.sample), fixture.host_example()];
    for result in &results {
        match result {
            Ok(finding) => println!("bundles: {finding}"),
            Err(error) => println!("WRONG bundles: {error:#}"),
        }
    }
    Ok(results.iter().all(Result::is_ok))
}

impl Fixture {
    fn run(&self, mut command: Command, arguments: &str) -> Result<String> {
        output(command.current_dir(&self.folder).args(arguments.split(' ')))
    }

    fn ours(&self, arguments: &str) -> Result<String> {
        self.run(Command::new(&self.binary), arguments)
    }

    fn bundler(&self, arguments: &str) -> Result<String> {
        self.run(llvm("clang-offload-bundler"), &format!("-type=o {arguments}"))
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(self.folder.join(name))?)
    }

    fn unbundle(&self, bundle: &str, target: &str, file: &str) -> Result<()> {
        self.bundler(&format!("-unbundle -input={bundle} -targets={DEVICE_ID_PREFIX}{target} -output={file}")).map(drop)
    }

    fn exchange(&self) -> Result<String> {
        self.ours(&format!("compile triple.hip --mcpu {} -o ours", TARGETS.join(",")))?;
        let ids = [&[HOST_ID.to_owned()][..], &TARGETS.map(|target| format!("{DEVICE_ID_PREFIX}{target}"))].concat();
        let listed = self.bundler("-list -input=ours")?;
        ensure!(
            listed.lines().count() == ids.len() && ids.iter().all(|id| listed.lines().any(|line| line == id)),
            "it lists {listed}"
        );
        for target in TARGETS {
            self.unbundle("ours", target, target)?;
            self.ours(&format!("compile triple.hip --mcpu {target} -o alone"))?;
            ensure!(self.read(target)? == self.read("alone")?, "it unpacks other bytes for {target}");
        }
        std::fs::write(self.folder.join("empty"), "")?;
        let parts = format!("-targets={} -input=empty -input={}", ids.join(","), TARGETS.join(" -input="));
        self.bundler(&format!("{parts} -bundle-align=4096 -output=aligned"))?;
        ensure!(self.read("aligned")? == self.read("ours")?, "its bundle of the same code objects is not ours");
        self.bundler(&format!("{parts} -output=packed"))?;
        for version in ["2", "3"] {
            let mut bundler = llvm("clang-offload-bundler");
            bundler.env("COMPRESSED_BUNDLE_FORMAT_VERSION", version);
            self.run(bundler, &format!("-type=o -compress {parts} -output=compressed{version}"))?;
        }
        let architectures = TARGETS.map(|target| format!("--offload-arch={target}")).join(" ");
        let flags = "-O2 -nogpulib -nogpuinc --cuda-device-only --offload-compress";
        self.run(llvm("clang"), &format!("{flags} {architectures} triple.hip -o clangs"))?;
        let files = ["ours", "packed", "compressed2", "compressed3", "clangs"];
        for (file, target) in files.into_iter().flat_map(|file| TARGETS.map(|target| (file, target))) {
            let printed = self.ours(&format!("run {file} --mcpu {target} --grid 3 inout:i32:1,2,3"))?;
            ensure!(printed == "3 6 9\n", "{file} gives {printed} on {target}");
        }
        Ok(format!("clang-offload-bundler unpacks ours and writes the same bytes; {} of clang's run", files.len() - 1))
    }

    /// Downloads and unpacks a Debian package, without its dependencies.
    fn unpack_package(&self, name: &str) -> Result<PathBuf> {
        let root = self.folder.join(name);
        if !root.exists() {
            let download = tempfile::tempdir_in(&self.folder)?;
            output(Command::new("apt-get").current_dir(&download).args(["download", name]))?;
            let package = download.path().read_dir()?.next().context("apt-get fetched nothing")??.path();
            output(Command::new("dpkg-deb").arg("-x").arg(package).arg(download.path().join("root")))?;
            std::fs::rename(download.path().join("root"), &root)?;
        }
        Ok(root)
    }

    fn rocrand(&self, is_sample: bool) -> Result<String> {
        let mut files = walkdir::WalkDir::new(self.unpack_package("librocrand1")?).into_iter().flatten();
        let library = files.find(|file| file.file_name() == "librocrand.so.1").context("librocrand1 has no library")?;
        std::fs::copy(library.path(), self.folder.join("rocrand"))?;
        // clang-offload-bundler refuses the older spelling of its host's id.
        let listed = self.run(llvm("llvm-objdump"), "--offloading rocrand")?;
        let mut targets: Vec<&str> =
            listed.lines().filter_map(|line| Some(line.split_once(DEVICE_ID_PREFIX)?.1)).collect();
        targets.sort_unstable();
        targets.truncate(if is_sample { 2 } else { usize::MAX });
        let mut lines = 0;
        for target in &targets {
            let ours = self.ours(&format!("disasm rocrand --mcpu {target}"))?;
            let theirs = self.run(llvm("llvm-objdump"), &format!("-d rocrand.0.{DEVICE_ID_PREFIX}{target}"))?;
            // Where one word of zeros pads a function, LLVM prints an illegal instruction, and we print data.
            let is_compared = |line: &&str| !line.contains("file format") && !line.ends_with(": 00000000");
            let [ours, theirs] = [&ours, &theirs].map(|text| text.lines().filter(is_compared).collect::<Vec<_>>());
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
            ensure!(ours == theirs, "rocRAND for {target} is not as llvm-objdump prints it: {difference:?}");
            lines += ours.len();
        }
        ensure!(lines > 0, "rocRAND has no code");
        Ok(format!("rocRAND's code for {} targets ({lines} lines) disassembles as with llvm-objdump", targets.len()))
    }

    fn host_example(&self) -> Result<String> {
        let headers = self.unpack_package("libamdhip64-dev")?;
        let library = self.unpack_package("libamdhip64-5")?;
        let mut files = walkdir::WalkDir::new(library).into_iter().flatten();
        let library =
            files.find(|file| file.file_name() == "libamdhip64.so.5").context("libamdhip64-5 has no library")?;
        let mut clang = llvm("clang");
        clang.arg("-isystem").arg(headers.join("usr/include"));
        clang.arg(tools::workspace().join("examples/load_module.c")).arg(library.path());
        // What HIP's library itself needs is not installed.
        self.run(clang, "-D__HIP_PLATFORM_AMD__ -Wall -Wextra -Werror -Wl,--allow-shlib-undefined -o load_module")?;
        Ok("examples/load_module.c compiles and links against HIP (it is not run)".to_owned())
    }
}
