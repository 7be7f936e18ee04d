//! The flags that `llc` and `opt` both take: the target, and those that stand for attributes of every function.

use clap::builder::BoolishValueParser;
use wavesmith_midend::overrides;

use super::contraction::Contraction;
use super::print_message;
use crate::Module;

const DENORMAL_MODES: [&str; 4] = ["ieee", "preserve-sign", "positive-zero", "dynamic"];

/// Makes an argument a boolean as LLVM's are: `-name`, or `-name=VALUE`.
fn switch(argument: clap::Arg) -> clap::Arg {
    let argument = argument.num_args(0..=1).require_equals(true).default_missing_value("true");
    argument.action(clap::ArgAction::Set).value_name("BOOL").value_parser(BoolishValueParser::new())
}

/// Applies [`switch`] to each argument of a command that is an `Option<bool>`.
pub fn with_switches(argument: clap::Arg) -> clap::Arg {
    let is_boolean = argument.get_value_parser().type_id() == std::any::TypeId::of::<bool>();
    if is_boolean && argument.get_action().takes_values() { switch(argument) } else { argument }
}

#[derive(clap::Args)]
pub struct TargetFlags {
    /// The processor [default: the module's, else the generic one]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Takes the place of the module's triple
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The same, if there is no -mtriple
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// Target features, such as +xnack, -sramecc or -packed-fp32-ops
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// The code object version, for a module that names none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(4..=6))]
    amdhsa_code_object_version: Option<u64>,
    /// Where a product may be fused into a sum
    #[arg(long, value_enum, value_name = "MODE", default_value = "on")]
    fp_contract: Contraction,
    /// What becomes of denormals, in the functions that do not say
    #[arg(long, value_name = "MODE", value_parser = DENORMAL_MODES)]
    denormal_fp_math: Option<String>,
    /// The same, for float alone
    #[arg(long, value_name = "MODE", value_parser = DENORMAL_MODES)]
    denormal_fp_math_f32: Option<String>,
    /// Assume that there are no NaNs
    #[arg(long)]
    enable_no_nans_fp_math: Option<bool>,
    /// Assume that there are no infinities
    #[arg(long)]
    enable_no_infs_fp_math: Option<bool>,
    /// Assume that the sign of zero does not matter
    #[arg(long)]
    enable_no_signed_zeros_fp_math: Option<bool>,
    /// Allow shortcuts that lose precision
    #[arg(long)]
    enable_unsafe_fp_math: Option<bool>,
    /// Which functions keep a frame pointer, of those that do not say
    #[arg(long, value_name = "WHICH", value_parser = ["all", "non-leaf", "non-leaf-no-reserve", "reserved", "none"])]
    frame_pointer: Option<String>,
    /// Make no call a jump, unless it is musttail
    #[arg(long)]
    disable_tail_calls: Option<bool>,
    /// Trap where an `unreachable` is reached
    #[arg(long)]
    trap_unreachable: Option<bool>,
    /// Preload this many of each kernel's arguments, besides those that are inreg
    #[arg(long, value_name = "N", default_value_t = 0)]
    amdgpu_kernarg_preload_count: usize,
    /// Whether any arguments are preloaded
    #[arg(long)]
    amdgpu_kernarg_preload: Option<bool>,
    /// Any; code for AMD GPUs is always position-independent
    #[arg(long, value_name = "MODEL", value_parser = ["static", "pic", "dynamic-no-pic"])]
    relocation_model: Option<String>,
    /// Any; code for AMD GPUs always reaches all addresses
    #[arg(long, value_name = "MODEL", value_parser = ["small", "medium", "large"])]
    code_model: Option<String>,
}

impl TargetFlags {
    /// The value of `-mcpu`. Older scripts name the MI300's prototypes, which LLVM has since dropped.
    pub fn processor(&self) -> Option<&str> {
        let name = self.mcpu.as_deref()?;
        if ["gfx940", "gfx941"].contains(&name) {
            print_message(&format!("warning: {name} has been withdrawn; compiling for gfx942, which replaces it"));
            return Some("gfx942");
        }
        Some(name)
    }

    pub fn triple(&self) -> Option<&String> {
        self.mtriple.as_ref().or(self.march.as_ref())
    }

    /// Writes into the module what the flags say.
    pub fn apply(&self, module: &mut Module) {
        module.declarations.triple = self.triple().cloned().or(module.declarations.triple.take());
        if let Some(version) = self.amdhsa_code_object_version {
            module.declarations.default_code_object_version(100 * version);
        }
        let text = |switch: Option<bool>| switch.map(|is_on| if is_on { "true" } else { "false" });
        let attributes = [
            ("denormal-fp-math", self.denormal_fp_math.as_deref()),
            ("denormal-fp-math-f32", self.denormal_fp_math_f32.as_deref()),
            ("no-nans-fp-math", text(self.enable_no_nans_fp_math)),
            ("no-infs-fp-math", text(self.enable_no_infs_fp_math)),
            ("no-signed-zeros-fp-math", text(self.enable_no_signed_zeros_fp_math)),
            ("unsafe-fp-math", text(self.enable_unsafe_fp_math)),
            ("frame-pointer", self.frame_pointer.as_deref()),
            ("disable-tail-calls", text(self.disable_tail_calls)),
        ];
        for (name, value) in attributes {
            if let Some(value) = value {
                overrides::default_attribute(module, name, value);
            }
        }
        self.fp_contract.apply(module);
        if self.trap_unreachable == Some(true) {
            overrides::trap_where_unreachable(module);
        }
        if self.amdgpu_kernarg_preload == Some(false) {
            overrides::preload_no_arguments(module);
        } else if self.amdgpu_kernarg_preload_count > 0 {
            overrides::preload_arguments(module, self.amdgpu_kernarg_preload_count);
        }
    }
}
