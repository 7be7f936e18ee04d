//! `wavesmith completions` and `wavesmith man`, both made from the commands' own definitions.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::io::write_stdout;
use super::{CommandLine, Failure};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith completions bash > ~/.local/share/bash-completion/completions/wavesmith")]
pub struct CompletionOptions {
    shell: Shell,
}

fn built_command() -> clap::Command {
    let mut command = CommandLine::command().disable_help_subcommand(true);
    command.build();
    command
}

pub fn completions(options: &CompletionOptions) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut built_command(), "wavesmith", &mut script);
    write_stdout(&script)
}

/// Prints one manual page, with a section for each command.
pub fn man() -> Result<(), Failure> {
    let (command, mut page) = (built_command(), Vec::new());
    let whole = Man::new(command.clone());
    let mut write = || -> std::io::Result<()> {
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        for subcommand in command.get_subcommands() {
            let man = Man::new(subcommand.clone());
            let mut section = Vec::new();
            man.render_synopsis_section(&mut section)?;
            man.render_description_section(&mut section)?;
            man.render_options_section(&mut section)?;
            man.render_extra_section(&mut section)?;
            // A command's own sections become subsections, and its examples lose their heading.
            let section = String::from_utf8_lossy(&section).replace(".SH EXTRA", ".PP").replace(".SH", ".SS");
            page.extend(format!(".SH \"WAVESMITH {}\"\n{section}", subcommand.get_name().to_uppercase()).bytes());
        }
        Ok(())
    };
    write().map_err(Failure::input)?;
    write_stdout(&page)
}
