//! Completions and the manual page.

use std::process::Command;

use crate::common::{Outcome, Sandbox};

#[test]
fn bash_completes_commands_and_their_options() {
    let sandbox = Sandbox::new();
    let script = sandbox.run(["completions", "bash"]).succeeds().stdout;
    let script = sandbox.write("script", script);
    let complete = |line: &str| {
        let ask = r#"source "$0"; COMP_WORDS=(npu-build "$@"); COMP_CWORD=$#
            function=$(complete -p npu-build | sed 's/.*-F \([^ ]*\).*/\1/')
            $function npu-build "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        Outcome::of(bash.args(["-c", ask]).arg(&script).args(line.split(' '))).stdout
    };
    assert_eq!(complete("insp"), "inspect");
    assert_eq!(complete("run --backend s"), "sim");
    assert_eq!(complete("design.mlir --dry"), "--dry-run");
}

#[test]
fn every_shell_has_completions() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = Sandbox::new()
            .run(["completions", shell, "--json"])
            .succeeds()
            .json();
        assert!(script["text"].as_str().unwrap().contains("dry-run"));
    }
}

#[test]
fn the_manual_has_every_command() {
    let sandbox = Sandbox::new();
    let (page, help) = (sandbox.run(["man"]).succeeds(), sandbox.run(["--help"]));
    assert!(page.stdout.contains(".TH npu-build 1"));
    let lines = help
        .stdout
        .lines()
        .skip_while(|it| *it != "Commands:")
        .skip(1);
    let commands = lines.map_while(|line| line.trim_start().split_once(' '));
    let commands = commands.filter(|it| it.0 != "help");
    for (name, description) in commands.clone() {
        let own = sandbox.run([name, "--help"]).stdout;
        assert!(own.starts_with(description.trim()), "{name}: {own}");
    }
    let headings: Vec<_> = (commands.map(|it| it.0))
        .map(|it| format!(".SH \"NPU-BUILD {}\"", it.to_uppercase()))
        .collect();
    assert!(headings.len() > 5);
    page.mentions(&Vec::from_iter(headings.iter().map(String::as_str)))
        .mentions(&["\\-\\-schedule\\-seed", "EXIT STATUS"]);
}
