//! `npu-build man`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;
use super::output::{Output, Text};
use crate::Result;

const CLOSING: &str = include_str!("man.roff");

pub(super) fn print(output: &Output) -> Result<ExitCode> {
    let mut page = Vec::new();
    write_page(&mut page).expect("memory takes any write");
    let text = String::from_utf8_lossy(&page).into_owned();
    output.success(&Text { text })
}

/// One page, with a section for each command.
fn write_page(page: &mut Vec<u8>) -> io::Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let man = Man::new(cli.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    page.write_all(
        b".SH SYNOPSIS\n\\fBnpu\\-build\\fR [\\fIDESIGN\\fR] [\\fIKERNEL\\fR]... [\\fIOPTIONS\\fR]\n.br\n\
          \\fBnpu\\-build\\fR \\fICOMMAND\\fR ...\n.PP\nWith no command, it builds.\n",
    )?;
    man.render_options_section(page)?;
    write_commands(page, &cli)?;
    page.write_all(CLOSING.as_bytes())
}

fn write_commands(page: &mut Vec<u8>, parent: &Command) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|it| !it.is_hide_set()) {
        let name = command.get_bin_name().unwrap_or_default();
        writeln!(page, ".SH \"{}\"", name.to_uppercase())?;
        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        man.render_description_section(&mut sections)?;
        man.render_synopsis_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        for line in String::from_utf8_lossy(&sections).lines() {
            match line.strip_prefix(".SH ") {
                Some("DESCRIPTION") => {}
                Some(heading) => writeln!(page, ".SS {heading}")?,
                None => writeln!(page, "{line}")?,
            }
        }
        write_commands(page, command)?;
    }
    Ok(())
}
